// Reports a job's submission, run and completion to observers. A record belongs to the thread that
// has the job, so it needs no lock.
#include "pool/job_record.h"

#include "base/memory.h"

typedef struct {
  gy_job_type_t type;
  const gy_message_type_t* original_type;
  gy_job_record_t record;
} recorded_job_t;

static recorded_job_t* get_recorded_job(const gy_job_t* job) {
  return job->message.type->deliver == gy_job_deliver_recorded ? (recorded_job_t*)job->message.type
                                                               : NULL;
}

void gy_job_record_submission(gy_pool_t* pool, gy_job_t* job) {
  recorded_job_t* recorded = gy_are_jobs_observed() ? gy_malloc(sizeof *recorded) : NULL;
  if (recorded == NULL)
    return;
  *recorded = (recorded_job_t){*job_get_type(job), job->message.type, {0}};
  recorded->record = (gy_job_record_t){
      .request = job_get_request(job),
      .core = job_get_core(job),
      .job_class = recorded->type.job_class,
      .default_pool_size = pool == &gy_default_pool ? ATOMIC_LOAD_RELAXED(&pool->worker_count) : 0,
      .submit_thread = uv_thread_self(),
      .submit_time = uv_hrtime(),
  };
  recorded->type.completion.deliver = gy_job_deliver_recorded;
  job->message.type = &recorded->type.completion;
  gy_observe_job(JOB_EVENT_SUBMIT, &recorded->record);
}

gy_job_record_t gy_job_run_recorded(unsigned worker_number, gy_job_t* job) {
  recorded_job_t* recorded = get_recorded_job(job);
  gy_job_record_t unsubmitted = {.request = job_get_request(job)};
  gy_job_record_t* record = recorded != NULL ? &recorded->record : &unsubmitted;
  record->worker_number = worker_number;
  record->worker_thread = uv_thread_self();
  record->start_time = uv_hrtime();
  gy_observe_job(JOB_EVENT_START, record);
  job_get_type(job)->run(job_get_request(job));
  record->end_time = uv_hrtime();
  gy_observe_job(JOB_EVENT_END, record);
  return *record;
}

void gy_job_deliver_recorded(gy_message_t* message) {
  recorded_job_t* recorded = (recorded_job_t*)message->type;
  message->type = recorded->original_type;
  gy_observe_job(JOB_EVENT_COMPLETE, &recorded->record);
  gy_free(recorded);
  message->type->deliver(message);
}
