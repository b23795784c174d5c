/*
 * A Spin model of a loop's message queue: parking and waking, uv_async_send racing with uv_close,
 * and posted tasks and the combined wake-ups of completions racing with uv_loop_close. It mirrors
 * message_queue.c, mpsc_queue.h, posted_tasks.c, async.c, wait.c and the embedding code in src/,
 * with one step for each atomic operation. Those operations are all sequentially consistent, as
 * Spin's steps are.
 *
 * A lost wake-up is a deadlock. A message that is posted twice, and an access to freed memory, fail
 * an assertion.
 *
 * scripts/suites/model.sh reads the lines below. A CONFIG gives the options of one search, and
 * LONG_CONFIG those of one in the long suite. -DFAULT=N injects a defect that the search of the
 * named configuration must find.
 *
 * CONFIG async: -DSENDERS=2 -DSENDS_EACH=2 -DWORKERS=0
 * CONFIG completions: -DSENDERS=1 -DSENDS_EACH=1 -DWORKERS=2
 * CONFIG tasks: -DSENDERS=0 -DSENDS_EACH=0 -DWORKERS=1 -DPOSTERS=2
 * LONG_CONFIG both: -DSENDERS=2 -DSENDS_EACH=2 -DWORKERS=2
 * LONG_CONFIG three_workers: -DSENDERS=1 -DSENDS_EACH=2 -DWORKERS=3
 * LONG_CONFIG tasks_and_async: -DSENDERS=1 -DSENDS_EACH=1 -DWORKERS=1 -DPOSTERS=2
 *
 * FAULT 1 async: the loop parks a queue that has messages
 * FAULT 2 async: a sender tests for the parked mark before its push, not in the same step
 * FAULT 3 async: `pending` is cleared after the callback, not before
 * FAULT 4 async: closing an async handle does not wait for a message that is being posted
 * FAULT 5 completions: closing the loop does not wait for senders that are waking it
 * FAULT 6 completions: the loop sleeps with messages that are drained but not delivered
 * FAULT 7 completions: a loop that returns to its embedder with messages does not wake it
 * FAULT 8 completions: a worker does not perform the wake-ups that other workers delegated to it
 * FAULT 9 completions: a worker counts its wake-up as finished before it has performed it
 * FAULT 10 completions: a worker that delegates its wake-up to another never counts it as finished
 * FAULT 11 tasks: a poster tests for a closed loop before its push, not in the same step
 * FAULT 12 tasks: closing the loop does not test for a posted task
 * FAULT 13 tasks: the loop sleeps without parking the stack of tasks
 * FAULT 14 tasks: tasks are drained before messages, so a completion overtakes its job's task
 * FAULT 15 tasks: a drain does not count the poster that found the stack parked
 */

#ifndef POSTERS
#define POSTERS 0
#endif

/* A set of messages is a byte: one bit for the async handle, and one for each worker's job. */
#define ASYNC 1
#define COMPLETION(index) (2 << (index))
#define SEND_COUNT (SENDERS * SENDS_EACH)

/* A set of tasks is a byte too, with a bit for each thread. If there are posters, each worker also
 * posts a task, from its job. */
#define TASK(pid) (1 << (pid))
#define TASK_COUNT (POSTERS > 0 -> POSTERS + WORKERS : 0)

/* Shared between threads, and accessed atomically. */
byte posted;
bool has_parked_mark;
bool has_wakeup_event; /* The eventfd, which is edge-triggered. */
byte finished_wakeup_count;
byte pending_wakeup_count;
bool is_pending;
byte posted_tasks; /* These three are one word of the uv_loop_t, which outlives the loop's state. */
bool has_parked_stack;
bool has_closed_stack;

/* Loop thread only. */
byte drained;
byte delivering;
bool is_parked;
byte started_wakeup_count;
byte drained_tasks;
byte task_batch;
bool is_stack_parked;

/* The application's state. */
byte written_value;      /* Incremented before each send. */
byte read_value;         /* The `written_value` that the async callback last read. */
byte started_send_count; /* The handle may be freed once every send has started. */
byte completion_count;
byte unfinished_tasks; /* Accepted, and not yet run. */
byte run_task_count;
bool is_handle_closed;
bool is_handle_freed;
bool is_loop_freed;

inline push_message(message) {
#if FAULT == 2
  was_parked = has_parked_mark;
#endif
  atomic {
    assert(!is_loop_freed && !(message == ASYNC && is_handle_freed));
    assert(((posted | drained | delivering) & message) == 0);
    posted = posted | message;
    was_parked = (FAULT == 2 -> was_parked : has_parked_mark);
    has_parked_mark = false
  }
}

inline wake_loop() {
  atomic { assert(!is_loop_freed); has_wakeup_event = true }
}

inline finish_wakeup() {
  atomic { assert(!is_loop_freed); finished_wakeup_count++; was_parked = false }
}

/* gyre_loop_post_task */
inline post_task() {
#if FAULT == 11
  was_closed = has_closed_stack;
#endif
  atomic {
    if
    :: (FAULT == 11 -> was_closed : has_closed_stack)
    :: else ->
      assert(!has_closed_stack);
      posted_tasks = posted_tasks | TASK(_pid);
      unfinished_tasks = unfinished_tasks | TASK(_pid);
      was_parked = has_parked_stack;
      has_parked_stack = false
    fi
  }
  if
  :: was_parked -> wake_loop(); finish_wakeup()
  :: else
  fi
}

#if SENDERS > 0
/* uv_async_send */
active [SENDERS] proctype sender() {
  bool was_parked;
  bool was_pending;
  byte send_count;
  do
  :: atomic { send_count < SENDS_EACH -> written_value++; send_count++ }
    atomic {
      assert(!is_handle_freed);
      was_pending = is_pending;
      is_pending = true;
      started_send_count++
    }
    if
    :: was_pending -> was_pending = false
    :: else ->
      push_message(ASYNC);
      if
      :: was_parked -> wake_loop(); finish_wakeup()
      :: else
      fi
    fi
  :: else -> break
  od
}
#endif

#if WORKERS > 0
/* gy_message_post_completion */
active [WORKERS] proctype worker() {
  bool was_parked;
  bool was_closed;
  byte wakeup_count;
#if POSTERS > 0
  post_task();
#endif
  push_message(COMPLETION(_pid - SENDERS));
  if
  :: was_parked ->
    atomic {
      assert(!is_loop_freed);
      wakeup_count = (pending_wakeup_count == 0);
      pending_wakeup_count++;
      was_parked = (wakeup_count > 0 || FAULT != 10)
    }
#if FAULT == 9
    finish_wakeup();
#endif
    do
    :: wakeup_count > 0 ->
      wake_loop();
      atomic {
        assert(!is_loop_freed);
        pending_wakeup_count = pending_wakeup_count - wakeup_count;
        wakeup_count = (FAULT == 8 -> 0 : pending_wakeup_count)
      }
    :: else -> break
    od;
    if
    :: was_parked -> finish_wakeup()
    :: else
    fi
  :: else
  fi
}
#endif

#if POSTERS > 0
active [POSTERS] proctype poster() {
  bool was_parked;
  bool was_closed;
  post_task()
}
#endif

#define IS_DRAINED_EMPTY ((drained | drained_tasks) == 0 || FAULT == 6)

inline park_queue() {
#if POSTERS > 0
  atomic {
    has_found_task = posted_tasks != 0;
    has_parked_stack = !has_found_task && FAULT != 13;
    is_stack_parked = is_stack_parked || has_parked_stack
  }
#endif
  atomic {
    assert(!is_parked);
    is_parked = !has_found_task && IS_DRAINED_EMPTY && (posted == 0 || FAULT == 1);
    has_found_task = false;
    has_parked_mark = is_parked
  }
}

inline unpark_queue() {
  atomic {
    started_wakeup_count = started_wakeup_count + (is_parked && !has_parked_mark);
    has_parked_mark = false;
    is_parked = false
  }
}

inline drain_tasks() {
  if
  :: posted_tasks != 0 ->
    atomic {
      drained_tasks = drained_tasks | posted_tasks;
      posted_tasks = 0;
      started_wakeup_count = started_wakeup_count + (is_stack_parked && FAULT != 15);
      is_stack_parked = false
    }
  :: else
  fi
}

inline drain_queue() {
#if FAULT == 14
  drain_tasks();
#endif
  if
  :: posted != 0 -> atomic { drained = drained | posted; posted = 0 }
  :: else
  fi;
#if POSTERS > 0 && FAULT != 14
  drain_tasks()
#endif
}

inline close_async() {
  atomic { was_pending = is_pending; is_pending = true; is_handle_closed = true }
  if
  :: was_pending ->
    drain_queue();
    do
    :: ((drained | delivering) & ASYNC) || FAULT == 4 -> break
    :: else -> posted != 0; drain_queue() /* Yields until there is another message. */
    od;
    atomic { drained = drained & ~ASYNC; delivering = delivering & ~ASYNC; was_pending = false }
  :: else
  fi
}

/* Any callback may close the async handle, and must do so once it awaits no send or task. */
inline close_async_optionally() {
  if
  :: !is_handle_closed -> close_async()
  :: is_handle_closed || read_value < SEND_COUNT || run_task_count < TASK_COUNT
  fi
}

inline deliver_messages() {
  atomic { delivering = drained; drained = 0; task_batch = drained_tasks; drained_tasks = 0 }
#if POSTERS > 0
  do
  :: atomic {
      task_batch != 0 -> /* Runs the task of the lowest bit. */
      unfinished_tasks = unfinished_tasks & ~(task_batch & ~(task_batch - 1));
      task_batch = task_batch & (task_batch - 1);
      run_task_count++
    }
    close_async_optionally()
  :: else -> break
  od;
#endif
  do
  :: atomic { delivering & ASYNC -> delivering = delivering & ~ASYNC; assert(!is_handle_closed) }
#if FAULT == 3
    read_value = written_value;
    is_pending = false;
#else
    is_pending = false;
    read_value = written_value;
#endif
    close_async_optionally()
  :: atomic {
      delivering > ASYNC ->
      assert((((delivering >> 1) << SENDERS) & unfinished_tasks) == 0);
      delivering = (delivering & ASYNC) | ((delivering & ~ASYNC) & ((delivering & ~ASYNC) - 1));
      completion_count++
    }
    close_async_optionally()
  :: else -> break
  od
}

active proctype loop() {
  bool was_pending;
  bool is_embedded;
  bool was_interrupted;
  bool has_found_task;
  if
  :: is_embedded = true
  :: is_embedded = false
  fi;

run_loop:
  do
  :: !is_handle_closed || completion_count < WORKERS || (posted_tasks | drained_tasks) != 0 ->
    if
    :: is_embedded -> /* The queue is parked between calls of uv_run. */
      park_queue();
      if
      :: !is_parked && FAULT != 7 -> has_wakeup_event = true
      :: else
      fi;
      has_wakeup_event;
      unpark_queue();
      has_wakeup_event = false
    :: else -> /* A spin changes nothing, except that its polls consume the event. */
      if
      :: has_wakeup_event = false
      :: skip
      fi;
      do
      :: posted == 0 && posted_tasks == 0 && IS_DRAINED_EMPTY ->
        park_queue();
        if
        :: has_wakeup_event || !is_parked -> has_wakeup_event = false
        /* A signal, a timer or a descriptor ends the wait. */
        :: !was_interrupted -> was_interrupted = true
        fi;
        unpark_queue()
      :: else -> break
      od
    fi;
    drain_queue();
    deliver_messages()
  :: else -> break
  od;

  /* uv_loop_close, which finds the queue of an embedded loop parked. */
  if
  :: is_embedded -> park_queue()
  :: else
  fi;
  atomic {
    if
    :: posted_tasks != 0 && FAULT != 12 -> unpark_queue(); goto run_loop /* UV_EBUSY */
    :: else -> has_closed_stack = true
    fi
  }
  started_send_count == SEND_COUNT;
  is_handle_freed = true;
  unpark_queue();
  finished_wakeup_count == started_wakeup_count || FAULT == 5;
  assert(completion_count == WORKERS && (posted | drained | unfinished_tasks) == 0);
  is_loop_freed = true
}
