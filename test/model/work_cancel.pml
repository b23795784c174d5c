/*
 * A Spin model of one gyre_work_t: its cancellation racing with its start, its cancel hook and its
 * end, and its progress reports. It mirrors work.c, work_cancel.c and work_progress.c in src/pool/,
 * with one step for each atomic operation. message_queue.pml describes the lines below.
 *
 * CONFIG cancel: -DREPORT_COUNT=3
 *
 * FAULT 1 cancel: the job ends without waiting for its hook
 * FAULT 2 cancel: WORK_IN_HOOK is set in a later step than WORK_CANCELLED
 * FAULT 3 cancel: a job that is cancelled after it left the queue runs its work function
 * FAULT 4 cancel: every progress report posts the message
 * FAULT 5 cancel: the loop reads and resets `progress` in two steps
 */
#define NO_PROGRESS 0

mtype = { PROGRESS, COMPLETION };
chan messages = [REPORT_COUNT + 1] of { mtype };

/* The bits of `state`. */
bool is_started, is_finished, is_cancelled, has_hook, is_in_hook;
bool is_queued = true; /* Under the pool's lock. */
byte progress = NO_PROGRESS;

/* Ghost variables, which exist only to state the properties. */
bool is_argument_valid, is_cancelled_before_start, has_seen_cancellation, has_ended;
byte reported_progress;

inline remove_hook(waits) {
  has_hook = false;
  !is_in_hook || !(waits)
}

active proctype worker() {
  bool should_post;
end_withdrawn:
  d_step { is_queued -> is_queued = false }
  if
  :: d_step { is_cancelled && FAULT != 3 -> is_started = true }
  :: d_step { !is_cancelled || FAULT == 3 -> is_started = true }
    assert(!is_cancelled_before_start);
    d_step { is_argument_valid = true; has_hook = true; has_seen_cancellation = is_cancelled }
    do
    :: d_step {
        reported_progress < REPORT_COUNT ->
        reported_progress++;
        should_post = (progress == NO_PROGRESS || FAULT == 4);
        progress = reported_progress
      }
      if
      :: atomic { should_post -> assert(empty(messages)); messages!PROGRESS }
      :: else
      fi
    :: break
    od;
    if
    :: remove_hook(true); is_argument_valid = false
    :: skip
    fi
  fi;
  is_finished = true;
  if
  :: has_hook -> remove_hook(FAULT != 1)
  :: else
  fi;
  has_ended = true;
  messages!COMPLETION
}

active proctype loop() {
  bool calls_hook, was_started;
  byte received_progress, value;
  do
  :: d_step {
      !is_finished && !is_cancelled ->
      is_cancelled = true;
      calls_hook = has_hook;
      is_in_hook = (has_hook && FAULT != 2);
      was_started = is_started;
      is_cancelled_before_start = !is_started
    }
    if
    :: calls_hook ->
      is_in_hook = true;
      assert(is_argument_valid && !has_ended && !has_seen_cancellation);
      is_in_hook = false
    :: atomic { !was_started && is_queued -> is_queued = false; is_finished = true }
      messages!COMPLETION
    :: else
    fi
  :: messages?PROGRESS ->
    d_step { value = progress; progress = (FAULT == 5 -> progress : NO_PROGRESS) }
#if FAULT == 5
    progress = NO_PROGRESS;
#endif
    d_step { assert(value > received_progress); received_progress = value }
  :: messages?COMPLETION -> break
  od;
  timeout; /* No other thread can take a step. */
  assert(empty(messages) && received_progress == reported_progress)
}
