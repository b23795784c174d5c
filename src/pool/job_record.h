// The record of a job that is submitted while the process is observed.
//
// A request has no space for a pointer to its record. So the record starts with a copy of the job's
// type, and `message.type` points to that copy until the completion is delivered. Compare a job's
// type by its members, never by its address.
#ifndef GY_POOL_JOB_RECORD_H
#define GY_POOL_JOB_RECORD_H

#include "core/observe.h"
#include "pool/pool.h"

// Reports the submission of `job` to observers. Call it on the loop's thread if gy_is_observed,
// after `message.type` is set and before `pool` has the job. If the record cannot be allocated,
// only the job's run is reported.
void gy_job_record_submission(gy_pool_t* pool, gy_job_t* job);

// Runs `job` on the calling thread, and reports that to observers. Returns the job's times.
gy_job_record_t gy_job_run_recorded(unsigned worker_number, gy_job_t* job);

// The `deliver` function of a recorded job. Reports the completion, frees the record, and calls the
// `deliver` function of the job's own type.
void gy_job_deliver_recorded(gy_message_t* message);

#endif
