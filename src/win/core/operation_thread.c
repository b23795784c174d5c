// Operations that block a thread of the system thread pool. Loop thread only, except run_work and
// retry_cancel, which run on that pool.
//
// Those threads share the operation with the loop thread under `operation->lock`. `thread_count`
// counts their references, and the thread that releases the last one posts the completion.
#include "win/core/operation_internal.h"
#include "win/system/module.h"

// How long the loop thread waits for a pool thread, and the interval at which a cancellation is
// retried after that timeout.
enum { THREAD_WAIT_TIMEOUT_MS = 10, CANCEL_RETRY_INTERVAL_MS = 20 };

// With the default limit of 512 threads, 512 idle pipes would starve every other operation.
enum { MAX_THREADS = 0x7fff };

// A pool thread still executes library code after it has posted, so the DLL must stay mapped.
static void pin_module(void) {
  gy_pin_current_module();
}

static bool queue_work_item(LPTHREAD_START_ROUTINE routine, gy_operation_t* operation) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, pin_module);
  ULONG flags = WT_EXECUTELONGFUNCTION;
  WT_SET_MAX_THREADPOOL_THREADS(flags, MAX_THREADS);
  return QueueUserWorkItem(routine, operation, flags);
}

static void release_reference(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  bool should_post = --operation->thread_count == 0 && !operation->is_awaited;
  if (operation->is_awaited)
    SetEvent(operation->loop->event);
  ReleaseSRWLockExclusive(&operation->lock);
  if (should_post)
    gy_port_post(operation->loop->port, PACKET_POSTED, &operation->overlapped);
}

static DWORD enter_work(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  DWORD error = ERROR_OPERATION_ABORTED;
  if (!operation->is_cancelled) {
    operation->target = OpenThread(THREAD_TERMINATE, FALSE, GetCurrentThreadId());
    error = operation->target != NULL ? ERROR_SUCCESS : GetLastError();
  }
  ReleaseSRWLockExclusive(&operation->lock);
  return error;
}

static void leave_work(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  CloseHandle(operation->target);
  operation->target = NULL;
  ReleaseSRWLockExclusive(&operation->lock);
}

static DWORD WINAPI run_work(void* context) {
  gy_operation_t* operation = context;
  operation->error = enter_work(operation);
  if (operation->error == ERROR_SUCCESS) {
    operation->error = operation->work(operation);
    leave_work(operation);
  }
  release_reference(operation);
  return 0;
}

void gy_operation_run_blocking(gy_operation_t* operation,
                               DWORD (*work)(gy_operation_t* operation)) {
  gy_operation_start(operation, RUNNING);
  operation->work = work;
  operation->thread_count = 1;
  if (!queue_work_item(run_work, operation))
    gy_operation_mark_completed(operation, GetLastError());
}

void gy_operation_run_and_wait(gy_operation_t* operation,
                               DWORD (*work)(gy_operation_t* operation)) {
  HANDLE event = gy_port_get_event(operation->loop);
  if (event == NULL || !ResetEvent(event)) {
    gy_operation_complete(operation, GetLastError(), 0);
    return;
  }
  operation->is_awaited = true;
  gy_operation_run_blocking(operation, work);
  if (operation->state == RUNNING)
    WaitForSingleObject(event, THREAD_WAIT_TIMEOUT_MS);
  AcquireSRWLockExclusive(&operation->lock);
  operation->is_awaited = false;
  bool has_completed = operation->thread_count == 0;
  ReleaseSRWLockExclusive(&operation->lock);
  if (has_completed)
    gy_operation_mark_completed(operation, operation->error);
}

bool gy_operation_is_in_blocking_call(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  bool is_in_work = operation->state == RUNNING && operation->target != NULL;
  ReleaseSRWLockExclusive(&operation->lock);
  return is_in_work;
}

// Returns true if no thread is inside `work`. The caller must retry, because CancelSynchronousIo
// has no effect while the thread is about to make a call, or is queued on a handle on which another
// process is blocked.
static bool try_cancel(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  operation->is_cancelled = true;
  bool has_left_work = operation->target == NULL;
  if (!has_left_work)
    CancelSynchronousIo(operation->target);
  ReleaseSRWLockExclusive(&operation->lock);
  return has_left_work;
}

static DWORD WINAPI retry_cancel(void* context) {
  while (!try_cancel(context))
    Sleep(CANCEL_RETRY_INTERVAL_MS);
  release_reference(context);
  return 0;
}

static bool start_cancel_thread(gy_operation_t* operation) {
  AcquireSRWLockExclusive(&operation->lock);
  bool is_started = operation->target != NULL && queue_work_item(retry_cancel, operation);
  if (is_started)
    operation->thread_count++;
  ReleaseSRWLockExclusive(&operation->lock);
  return is_started;
}

void gy_operation_interrupt(gy_operation_t* operation) {
  if (operation->is_cancelled)
    return;
  uint64_t deadline_ns = uv_hrtime() + THREAD_WAIT_TIMEOUT_MS * NS_PER_MS;
  while (!try_cancel(operation)) {
    if (uv_hrtime() >= deadline_ns && start_cancel_thread(operation))
      return;
    SwitchToThread();
  }
}
