// Progress reports, from a running gyre_work_t to its loop. Modelled in test/model/work_cancel.pml.
//
// The report that replaces NO_PROGRESS posts the message. It is posted before the job's completion,
// to the same queue, so it is delivered first.
#include "core/callback.h"
#include "pool/work.h"

static void deliver_progress(gy_message_t* message) {
  gyre_work_t* work = CONTAINER_OF(message, gyre_work_t, progress_message);
  uint64_t progress = ATOMIC_EXCHANGE(&work->progress, NO_PROGRESS);
  INVOKE_CALLBACK(work->loop, work->progress_cb, work, progress);
}

int gyre_work_report_progress(gyre_work_t* work, uint64_t progress) {
  static const gy_message_type_t message_type = {deliver_progress};
  if (!work_is_running(work) || work->progress_cb == NULL || progress == NO_PROGRESS)
    return UV_EINVAL;
  if (ATOMIC_EXCHANGE(&work->progress, progress) == NO_PROGRESS) {
    work->progress_message = (gy_message_t){.type = &message_type};
    gy_message_post(work->loop->core, &work->progress_message);
  }
  return 0;
}
