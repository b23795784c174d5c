/*
 * A Spin model of a pool's maximum queue length: loops that submit jobs, and wait for space when
 * they are rejected, while a worker starts the jobs. It mirrors src/pool/queue_limit.c, with one
 * step for each atomic operation or hold of the lock. message_queue.pml describes the lines below.
 *
 * The queue never exceeds its limit. A lost notification is a deadlock.
 *
 * CONFIG limit: -DLOOPS=3 -DJOBS_EACH=2 -DMAX_QUEUE_LENGTH=2
 *
 * FAULT 1 limit: a reservation tests and increments `queue_length` in two steps
 * FAULT 2 limit: a request waits without testing `queue_length` again under the lock
 * FAULT 3 limit: only one waiting request is completed, although its loop may submit nothing
 */
byte queue_length;   /* Atomic. */
byte space_requests; /* Under the lock: one bit for each loop. */
byte queued_count;   /* The jobs that the worker can take. */

active [LOOPS] proctype loop() {
  byte submitted_count;
  do
  :: atomic {
      submitted_count < JOBS_EACH && queue_length < MAX_QUEUE_LENGTH ->
#if FAULT == 1
    }
    atomic {
#endif
      queue_length++
    }
    d_step { submitted_count++; queued_count++; assert(queued_count <= MAX_QUEUE_LENGTH) }
  :: submitted_count < JOBS_EACH && queue_length == MAX_QUEUE_LENGTH ->
    d_step {
      space_requests = space_requests | ((queue_length == MAX_QUEUE_LENGTH || FAULT == 2) << _pid)
    }
    !(space_requests & (1 << _pid));
    if
    :: skip
    :: submitted_count++ /* The program drops the job. */
    fi
  :: submitted_count == JOBS_EACH -> break
  od
}

active proctype worker() {
  bool was_full;
end_idle:
  do
  :: d_step { queued_count > 0 -> queued_count-- }
    d_step { was_full = (queue_length == MAX_QUEUE_LENGTH); queue_length-- }
    if
    :: d_step {
        was_full ->
        was_full = false;
        space_requests = (FAULT == 3 -> space_requests & (space_requests - 1) : 0)
      }
    :: else
    fi
  od
}
