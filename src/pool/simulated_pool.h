// The thread pools of a simulated loop, whose jobs run on the loop's thread. Loop thread only.
#ifndef GY_POOL_SIMULATED_POOL_H
#define GY_POOL_SIMULATED_POOL_H

#include "core/simulation.h"
#include "pool/pool.h"

static inline bool is_job_simulated(gy_job_t* job) {
  return UNLIKELY(gy_is_simulated(job_get_core(job)));
}

// Allocates the loop's model of `pool`, which is started, unless it has one.
int gy_simulated_pool_prepare(gy_core_t* core, gy_pool_t* pool);

// Like gy_pool_submit and gy_pool_withdraw, after gy_simulated_pool_prepare.
void gy_simulated_pool_submit(gy_pool_t* pool, gy_job_t* job);
bool gy_simulated_pool_withdraw(gy_pool_t* pool, gy_job_t* job);

// Returns the virtual time of the next step of any job, or NO_DEADLINE.
uint64_t gy_simulated_pools_get_deadline(const gy_simulation_t* simulation);

// Performs the steps that are due: starts jobs, runs them, and posts their completions.
void gy_simulated_pools_run(gy_core_t* core);

// Called by the work function of `work`, through gyre_work_is_cancelled. Adds to the job's virtual
// duration, and returns true if that has reached the job's timeout.
bool gy_simulated_work_poll_timeout(const gyre_work_t* work);

// Frees every model, without accessing the jobs in it.
void gy_simulated_pools_free(gy_simulation_t* simulation);

#endif
