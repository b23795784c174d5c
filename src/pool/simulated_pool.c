// The thread pools of a simulated loop, whose jobs run on the loop's thread. Loop thread only.
//
// A model has the size of its pool, and orders waiting jobs with the same queue. A job has three
// steps, each after a virtual delay: a worker takes it, its function runs, and its completion is
// posted. So jobs on different workers can run in one order and complete in another.
#include "pool/simulated_pool.h"

#include "base/memory.h"
#include "pool/work.h"

enum { MAX_DELAY_NS_BITS = 24 };  // About 17 ms.

typedef struct {
  gy_job_t* job;  // NULL while the worker is idle.
  bool has_run;
  uint64_t step_time;
} worker_t;

typedef struct {
  gy_link_t link;   // In `simulation->pools`.
  gy_pool_t* pool;  // May have been freed, unless the model has a job.
  gy_job_queue_t queue;
  uint64_t wakeup_time;  // When idle workers next take jobs, or NO_DEADLINE.
  unsigned running_count;
  unsigned used_count;  // The workers from this index on are idle.
  worker_t workers[GYRE_POOL_MAX_SIZE];
} model_t;

// The earliest step. A NULL `worker` stands for the model's wake-up.
typedef struct {
  model_t* model;
  worker_t* worker;
  uint64_t time;
} step_t;

static model_t* find_model(const gy_simulation_t* simulation, const gy_pool_t* pool) {
  LIST_FOR_EACH (link, &simulation->pools) {
    if (CONTAINER_OF(link, model_t, link)->pool == pool)
      return CONTAINER_OF(link, model_t, link);
  }
  return NULL;
}

int gy_simulated_pool_prepare(gy_core_t* core, gy_pool_t* pool) {
  gy_job_cancel_inherited(core);  // First, because it frees the models.
  gy_simulation_t* simulation = gy_get_simulation(core);
  if (find_model(simulation, pool) != NULL)
    return 0;
  // An idle model is reused, so that closed pools do not accumulate.
  LIST_FOR_EACH (link, &simulation->pools) {
    model_t* model = CONTAINER_OF(link, model_t, link);
    if (model->running_count == 0 && model->queue.listed_classes == 0) {
      model->pool = pool;
      return 0;
    }
  }
  model_t* model = gy_calloc(1, sizeof *model);
  if (model == NULL)
    return UV_ENOMEM;
  model->pool = pool;
  model->wakeup_time = NO_DEADLINE;
  gy_job_queue_init(&model->queue);
  list_append(&simulation->pools, &model->link);
  return 0;
}

void gy_simulated_pools_free(gy_simulation_t* simulation) {
  for (gy_link_t* link; (link = list_pop(&simulation->pools)) != NULL;)
    gy_free(CONTAINER_OF(link, model_t, link));
}

static uint64_t add_delay(gy_simulation_t* simulation, uint64_t time) {
  return time + gy_simulation_draw_log_uniform(simulation, MAX_DELAY_NS_BITS);
}

// Gives waiting jobs to idle workers at `time`.
static void start_jobs(gy_simulation_t* simulation, model_t* model, uint64_t time) {
  model->wakeup_time = NO_DEADLINE;
  uv_mutex_lock(&model->pool->lock);
  unsigned size = model->pool->target_count;
  uv_mutex_unlock(&model->pool->lock);
  model->queue.max_lookup_count = get_max_lookup_count(size);
  for (unsigned index = 0; model->running_count < size; index++) {
    worker_t* worker = &model->workers[index];
    if (worker->job != NULL)
      continue;
    gy_job_t* job = gy_job_queue_take(&model->queue);
    if (job == NULL)
      return;
    *worker = (worker_t){.job = job, .step_time = add_delay(simulation, time)};
    model->running_count++;
    model->used_count = (unsigned)max_u64(model->used_count, index + 1);
  }
}

static void enqueue_job(model_t* model, gy_job_t* job) {
  job->enqueue_time = 0;
  gy_job_queue_add(&model->queue, job);
}

void gy_simulated_pool_submit(gy_pool_t* pool, gy_job_t* job) {
  gy_core_t* core = job_get_core(job);
  gy_simulation_t* simulation = gy_get_simulation(core);
  model_t* model = find_model(simulation, pool);
  INVARIANT(model != NULL);
  enqueue_job(model, job);
  // A real worker may take the job before the caller continues, and uv_cancel then fails.
  if (gy_simulation_draw(simulation, 4) == 0)
    start_jobs(simulation, model, core->now_ns);
  else if (model->wakeup_time == NO_DEADLINE)
    model->wakeup_time = add_delay(simulation, core->now_ns);
}

bool gy_simulated_pool_withdraw(gy_pool_t* pool, gy_job_t* job) {
  if (job_get_request(job)->status != JOB_IS_LISTED)
    return false;
  model_t* model = find_model(gy_get_simulation(job_get_core(job)), pool);
  gy_job_queue_remove(&model->queue, job);
  if (model->queue.listed_classes == 0)
    model->wakeup_time = NO_DEADLINE;
  return true;
}

static step_t find_next_step(const gy_simulation_t* simulation) {
  step_t step = {.time = NO_DEADLINE};
  LIST_FOR_EACH (link, &simulation->pools) {
    model_t* model = CONTAINER_OF(link, model_t, link);
    if (model->wakeup_time < step.time)
      step = (step_t){model, NULL, model->wakeup_time};
    for (worker_t* worker = model->workers; worker < model->workers + model->used_count; worker++) {
      if (worker->job != NULL && worker->step_time < step.time)
        step = (step_t){model, worker, worker->step_time};
    }
  }
  return step;
}

uint64_t gy_simulated_pools_get_deadline(const gy_simulation_t* simulation) {
  return find_next_step(simulation).time;
}

static void run_job(gy_simulation_t* simulation, step_t step) {
  simulation->job_time = step.time;
  gy_job_t* job = step.worker->job;
  if (job_get_work(job) != NULL)
    ATOMIC_OR(&job_get_work(job)->state, WORK_SIMULATED);
  unsigned worker_number = 1 + (unsigned)(step.worker - step.model->workers);
  gy_pool_run_as_worker(step.model->pool, worker_number, job);
  step.worker->has_run = true;
  step.worker->step_time = add_delay(simulation, simulation->job_time);
}

bool gy_simulated_work_poll_timeout(const gyre_work_t* work) {
  gy_simulation_t* simulation = gy_get_simulation(work->loop->core);
  simulation->job_time += NS_PER_MS;
  return work->has_timer && gyre_timer_deadline(&work->timer) <= simulation->job_time;
}

static void complete_job(gy_core_t* core, step_t step) {
  gy_job_t* job = step.worker->job;
  step.worker->job = NULL;
  step.model->running_count--;
  step.model->queue.running_lookup_count -= job_get_type(job)->job_class == JOB_CLASS_LOOKUP;
  gyre_work_t* work = job_get_work(job);
  if (work != NULL && work->serial_queue != NULL && (work = gy_serial_take_successor(work)) != NULL)
    enqueue_job(step.model, &work->node.job);
  gy_message_post(core, &job->message);
  start_jobs(gy_get_simulation(core), step.model, step.time);
}

void gy_simulated_pools_run(gy_core_t* core) {
  gy_job_cancel_inherited(core);
  gy_simulation_t* simulation = gy_get_simulation(core);
  for (step_t step;
       (step = find_next_step(simulation)).model != NULL && step.time <= core->now_ns;) {
    if (step.worker == NULL)
      start_jobs(simulation, step.model, step.time);
    else if (!step.worker->has_run)
      run_job(simulation, step);
    else
      complete_job(core, step);
  }
}
