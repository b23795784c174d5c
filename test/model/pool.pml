/*
 * A Spin model of the thread pool's scheduler. It mirrors src/pool/, and uses the same names.
 *
 * Each access to state that is shared without the lock is one step. Statements under the lock are
 * merged with the nearest such step. Decisions that depend on the clock are nondeterministic here:
 * a spin may be skipped, and may end at any time, so the spinner needs no notification.
 *
 * One loop submits the jobs in order. Each job is one bit, and older jobs have lower bits, so a
 * queue is a bit set of jobs. A set of classes is the set of all jobs of those classes. The low
 * priority, fork, failures to create a thread, and a restart after a stop are not modelled.
 * serial_queue.pml models the jobs that workers add to the queue.
 *
 * Properties:
 * - Each job is started or cancelled exactly once, and is completed exactly once.
 * - No job or completion starves. A blocking job returns only after all non-blocking jobs have been
 *   completed, so starvation appears as a deadlock.
 * - Jobs of one class start in order, and with one worker all jobs do. Once the submission of a
 *   high-priority job has returned and the lock is free, no normal job is claimed before it.
 * - gy_pool_is_idle is true only if all earlier jobs have finished, and eventually becomes true.
 * - A stop runs every earlier job, starts no later one, and terminates every thread.
 *
 * message_queue.pml describes the format of the lines below. *_JOBS are sets of jobs.
 *
 * CONFIG wakeups: -DWORKERS=2 -DJOBS=3 -DANY_JOB_BLOCKS
 * CONFIG searcher_limit: -DWORKERS=3 -DJOBS=3 -DBLOCKING_JOBS=3 -DMAX_SEARCHING_COUNT=1
 * CONFIG batch: -DWORKERS=2 -DJOBS=4 -DBATCH_CAPACITY=1 -DHAS_ONE_CPU=1
 * CONFIG cancel: -DWORKERS=2 -DJOBS=3 -DBLOCKING_JOBS=1 -DCANCELS
 * CONFIG priority: -DWORKERS=2 -DJOBS=3 -DHIGH_JOBS=4
 * CONFIG one_worker: -DWORKERS=1 -DJOBS=5 -DLOOKUP_JOBS=6 -DFILE_JOBS=8 -DCANCELS
 * CONFIG overflow: -DWORKERS=2 -DJOBS=3 -DBLOCKING_JOBS=3 -DFILE_JOBS=4
 * CONFIG idle: -DWORKERS=2 -DJOBS=2 -DTESTS_IDLE
 * CONFIG lookups: -DWORKERS=2 -DJOBS=3 -DLOOKUP_JOBS=3
 * CONFIG resize: -DWORKERS=2 -DJOBS=2 -DBLOCKING_JOBS=1 -DRESIZES
 * CONFIG stop: -DWORKERS=2 -DJOBS=2 -DSTOPS
 * CONFIG resize_and_stop: -DWORKERS=2 -DJOBS=1 -DRESIZES -DSTOPS
 * LONG_CONFIG three_workers: -DWORKERS=3 -DJOBS=3 -DANY_JOB_BLOCKS
 * LONG_CONFIG cancel_and_priority: -DWORKERS=2 -DJOBS=4 -DHIGH_JOBS=8 -DBLOCKING_JOBS=1 -DCANCELS
 * LONG_CONFIG stop_race: -DWORKERS=2 -DJOBS=3 -DFILE_JOBS=4 -DHAS_ONE_CPU=1 -DSTOPS -DDEFER_STOP
 * LONG_CONFIG resize_and_stop_two_jobs: -DWORKERS=2 -DJOBS=2 -DRESIZES -DSTOPS
 *
 * FAULT 1 wakeups: `submitted` is parked although it has jobs
 * FAULT 2 wakeups: a submission that finds `submitted` parked does not take the lock
 * FAULT 3 wakeups: a spinner that times out remains in `searching_count`
 * FAULT 4 wakeups: no worker is woken for the jobs in the batch
 * FAULT 5 wakeups: a worker starts a claimed job before it posts the previous completion
 * FAULT 6 wakeups: a worker spins again after a failed spin, in an endless cycle
 * FAULT 7 batch: a claim reads its entry after it has advanced `head`
 * FAULT 8 batch: a refill publishes `tail` before the entries
 * FAULT 9 cancel: a recall reads and writes `head` in two steps
 * FAULT 10 priority: a submission ignores `locking_classes`
 * FAULT 11 priority: `submitted` is not tested again after `locking_classes` has gained a class
 * FAULT 12 one_worker: the batch is not recalled after a lookup
 * FAULT 13 overflow: `locking_classes` omits the classes that activate the overflow worker
 * FAULT 14 idle: `is_busy` is set after `submitted` is drained
 * FAULT 15 resize_and_stop: no idle worker is woken to exit from a pool that has shrunk
 * FAULT 16 stop: a stop does not drain `submitted` first
 * FAULT 17 stop: a stopping pool starts later jobs
 */
#ifndef BATCH_CAPACITY
#define BATCH_CAPACITY 2
#endif
#ifndef MAX_SEARCHING_COUNT
#define MAX_SEARCHING_COUNT 4
#endif
#ifndef HIGH_JOBS
#define HIGH_JOBS 0
#endif
#ifndef FILE_JOBS
#define FILE_JOBS 0
#endif
#ifndef LOOKUP_JOBS
#define LOOKUP_JOBS 0
#endif
#ifndef BLOCKING_JOBS
#define BLOCKING_JOBS 0
#endif
#define HAS_OVERFLOW_WORKER (WORKERS > 1 && FILE_JOBS + LOOKUP_JOBS > 0)

#define ALL_JOBS ((1 << JOBS) - 1)
#define USER_JOBS (ALL_JOBS & ~(HIGH_JOBS | FILE_JOBS | LOOKUP_JOBS))
#define OLDEST(jobs) ((jobs) & ~((jobs) - 1))
#define BIT(jobs, index) (((jobs) >> (index)) & 1)
#define COUNT(jobs) (BIT(jobs, 0) + BIT(jobs, 1) + BIT(jobs, 2) + BIT(jobs, 3) + BIT(jobs, 4))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define CLASS_IF_ANY(jobs, class) (((jobs) & (class)) -> (class) : 0)
#define CLASSES_OF(jobs)                                           \
  (CLASS_IF_ANY(jobs, HIGH_JOBS) | CLASS_IF_ANY(jobs, USER_JOBS) | \
   CLASS_IF_ANY(jobs, FILE_JOBS) | CLASS_IF_ANY(jobs, LOOKUP_JOBS))

#define OVERFLOW_ABSENT 0
#define OVERFLOW_PARKED 1
#define OVERFLOW_ACTIVE 2

/* Shared without the lock. */
byte submitted;
bool has_parked_mark = true;
byte locking_classes;
bool is_busy;
byte head;
byte tail;
byte batch[BATCH_CAPACITY];
byte posted_semaphores; /* One bit for each worker's slot. */
byte job_class[WORKERS];
bool is_locked;
bool is_registry_locked;
bool has_overflow_thread;
bool has_overflow_wakeup; /* Under `overflow_lock`, each hold of which is one step. */

/* Protected by the lock. */
byte listed;
byte enqueued;
byte enqueued_classes;
byte startable = ALL_JOBS; /* The jobs up to `max_startable_time`. */
byte batch_classes;
byte outranking_classes;
byte running_lookup_count;
bool is_stopping;
bool has_one_cpu;
bool has_spinner;
byte worker_count;
byte target_count = WORKERS;
byte running_count;
byte searching_count;
byte idle_stack[WORKERS];
byte idle_count;
byte used_slots;
byte overflow_state;

/* Ghost variables, which exist only to state the properties. */
byte blocking_jobs = BLOCKING_JOBS;
byte pushed_jobs;
byte returned_jobs; /* gy_pool_submit has returned. */
byte jobs_after_stop;    /* Pushed after the stop began. */
byte waiting_jobs;
byte finished_jobs;
byte completed_jobs;
byte thread_count;

/* Temporaries within one d_step. */
hidden byte required_count, classes, selected;

#define DECLARE_LOCALS                            \
  byte job, completed, woken_slots, claimed_head; \
  bool should_park, should_recheck, starts_overflow_worker, wakes_overflow_worker

#define ACQUIRE_LOCK !is_locked -> is_locked = true

/* job_queue.c */

#define MAX_LOOKUP_COUNT (is_stopping -> JOBS : (worker_count + 1) / 2)
#define LOOKUP_SLOT_COUNT \
  (MAX_LOOKUP_COUNT > running_lookup_count -> MAX_LOOKUP_COUNT - running_lookup_count : 0)
#define CANDIDATES (listed & startable & (LOOKUP_SLOT_COUNT > 0 -> ALL_JOBS : ~LOOKUP_JOBS))
#define COUNT_STARTABLE(set)                                      \
  (((batch_classes & (set)) && FAULT != 4 -> tail - head : 0) + \
   COUNT(listed & (set) & ~LOOKUP_JOBS) +                         \
   (LOOKUP_JOBS -> MIN(COUNT(listed & (set) & LOOKUP_JOBS), LOOKUP_SLOT_COUNT) : 0))

inline select_next_job() {
  selected = CANDIDATES;
  selected = (selected & HIGH_JOBS -> selected & HIGH_JOBS : selected);
  selected = OLDEST(selected)
}

/* Returns the unclaimed entries of `batch` to `listed`. Call it within a d_step. */
inline recall_batch() {
  do
  :: head < tail -> listed = listed | batch[head % BATCH_CAPACITY]; head++
  :: else -> break
  od;
  skip
}

/* Asserts that `job`, which a thread has dequeued in order to run it, starts once and in order. */
inline assert_start_order() {
  assert((job & waiting_jobs) && !(job & jobs_after_stop));
  assert(job == OLDEST(waiting_jobs & (WORKERS == 1 && !HIGH_JOBS -> ALL_JOBS : CLASSES_OF(job))));
  waiting_jobs = waiting_jobs & ~job
}

inline start_listed_job() {
  assert_start_order();
  listed = listed & ~job;
  running_lookup_count = running_lookup_count + ((job & LOOKUP_JOBS) != 0)
}

/* A stale `claimed_head` fails the compare-and-swap, so the loads of `head` and `tail` can be one
 * step. */
inline claim_job() {
  do
  :: d_step { head >= tail -> job = 0 }
    break
  :: d_step { head < tail -> claimed_head = head }
    job = batch[claimed_head % BATCH_CAPACITY];
    if
    :: d_step { head != claimed_head -> job = 0; claimed_head = 0 }
#if FAULT == 7
    :: d_step { head == claimed_head -> head++; waiting_jobs = waiting_jobs & ~job }
      d_step { assert(job == batch[claimed_head % BATCH_CAPACITY]); claimed_head = 0 }
#else
    :: d_step {
        head == claimed_head ->
        head++;
        claimed_head = 0;
        assert_start_order();
        assert(is_locked || (job & HIGH_JOBS) || !(waiting_jobs & returned_jobs & HIGH_JOBS))
      }
#endif
      break
    fi
  od
}

/* The entries are written in one step, and `tail` in the next. */
inline refill_batch() {
#if FAULT == 8
  tail++; /* The configuration has BATCH_CAPACITY 1, and a job to fill that entry. */
#endif
  d_step {
    tail = tail - (FAULT == 8);
    classes = 0;
    do
    :: select_next_job();
      if
      :: selected == 0 || (selected & LOOKUP_JOBS) || entry_count == BATCH_CAPACITY -> break
      :: else ->
        listed = listed & ~selected;
        classes = classes | CLASSES_OF(selected);
        batch[(tail + entry_count) % BATCH_CAPACITY] = selected;
        entry_count++
      fi
    od;
    batch_classes = classes;
    outranking_classes = (classes & ~HIGH_JOBS -> HIGH_JOBS : 0);
#if FAULT == 8
    tail++;
    entry_count = 0
#endif
  }
  d_step { tail = tail + entry_count; entry_count = 0 }
}

inline take_job() {
  claim_job();
  if
  :: d_step { job == 0 && CANDIDATES != 0 -> select_next_job(); job = selected; start_listed_job() }
    if
    :: listed != 0 -> refill_batch()
    :: else
    fi
  :: else
  fi
}

/* scheduler.c */

inline drain_submitted_jobs() {
  if
  :: d_step { submitted != 0 -> is_busy = is_busy || FAULT != 14 }
    d_step {
      if
      :: submitted & outranking_classes -> recall_batch()
      :: else
      fi;
      listed = listed | submitted;
      enqueued = enqueued | submitted;
      enqueued_classes = (HAS_OVERFLOW_WORKER -> enqueued_classes | CLASSES_OF(submitted) : 0);
      submitted = 0
    }
#if FAULT == 14
    is_busy = true
#endif
  :: submitted == 0
  fi
}

inline list_waiting_jobs() {
#if FAULT == 9
  claimed_head = head;
  d_step { head = claimed_head; claimed_head = 0; recall_batch() }
#else
  d_step { recall_batch() }
#endif
  drain_submitted_jobs()
}

#define STARVABLE_CLASSES                                                        \
  (target_count < 2 || is_stopping || searching_count > 0 || idle_count > 0 -> 0 : \
   LOOKUP_JOBS | (enqueued_classes == FILE_JOBS -> 0 : FILE_JOBS))

/* The part of gy_pool_unlock up to the store of `locking_classes`. Call it within a d_step. */
inline plan_wakeups() {
  required_count = COUNT_STARTABLE(ALL_JOBS);
  if
  :: required_count == 0 && (is_stopping || (worker_count > target_count && FAULT != 15)) ->
    required_count = 1
  :: else
  fi;
  do
  :: searching_count < MIN(required_count, MAX_SEARCHING_COUNT) && idle_count > 0 ->
    idle_count--;
    woken_slots = woken_slots | (1 << idle_stack[idle_count]);
    idle_stack[idle_count] = 0;
    searching_count++
  :: else -> break
  od;
  enqueued_classes = (required_count == 0 && running_count == 0 -> 0 : enqueued_classes);
  is_busy = is_busy && (required_count > 0 || running_count > 0);

  classes = 0;
#if HAS_OVERFLOW_WORKER
  classes = (overflow_state == OVERFLOW_ACTIVE -> 0 : STARVABLE_CLASSES);
  if
  :: COUNT_STARTABLE(classes) > 0 ->
    starts_overflow_worker = (overflow_state == OVERFLOW_ABSENT);
    wakes_overflow_worker = (overflow_state == OVERFLOW_PARKED);
    overflow_state = OVERFLOW_ACTIVE;
    classes = 0
  :: else -> classes = (FAULT == 13 -> 0 : classes)
  fi;
#endif
  classes = classes | outranking_classes;
  should_park = (idle_count > 0 &&
               (searching_count == 0 || (searching_count < MAX_SEARCHING_COUNT &&
                                         running_count == 0 && !has_spinner && !has_one_cpu)));
  should_recheck = (!should_park && (classes & ~locking_classes) && FAULT != 11);
  locking_classes = classes
}

inline post_completion() {
  assert((completed & finished_jobs & ~completed_jobs) == completed);
  completed_jobs = completed_jobs | completed;
  completed = 0
}

/* gy_pool_unlock */
inline unlock_pool() {
  do
  :: d_step { plan_wakeups() }
    if
    :: d_step {
        (should_park -> submitted == 0 || FAULT == 1 : !should_recheck) ->
        has_parked_mark = should_park;
        should_park = false;
        is_locked = false
      }
      break
    :: d_step { should_park && submitted != 0 && FAULT != 1 -> should_park = false }
#if HIGH_JOBS || HAS_OVERFLOW_WORKER
    :: d_step { should_recheck -> has_parked_mark = false; should_recheck = false }
      if
      :: d_step { submitted == 0 -> is_locked = false }
        break
      :: submitted != 0
      fi
#endif
    fi;
    drain_submitted_jobs()
  od;
  do
  :: d_step {
      woken_slots != 0 ->
      assert(!(posted_semaphores & OLDEST(woken_slots)));
      posted_semaphores = posted_semaphores | OLDEST(woken_slots);
      woken_slots = woken_slots & (woken_slots - 1)
    }
  :: d_step { woken_slots == 0 && completed != 0 -> post_completion() }
  :: woken_slots == 0 && completed == 0 -> break
  od;
#if HAS_OVERFLOW_WORKER
  if
  :: d_step { wakes_overflow_worker -> wakes_overflow_worker = false; has_overflow_wakeup = true }
  :: d_step {
      starts_overflow_worker && !is_registry_locked ->
      starts_overflow_worker = false;
      assert(!has_overflow_thread);
      has_overflow_thread = !is_stopping;
      thread_count = thread_count + has_overflow_thread
    }
  :: !wakes_overflow_worker && !starts_overflow_worker
  fi
#endif
}

#define CAN_JOB_RETURN (!(job & blocking_jobs) || (completed_jobs | blocking_jobs) == ALL_JOBS)

inline run_job() {
  d_step {
    CAN_JOB_RETURN ->
    assert(!(finished_jobs & job));
    finished_jobs = finished_jobs | job;
    completed = completed | job;
    job = 0
  }
}

inline lock_after_job() {
  atomic {
    ACQUIRE_LOCK;
    running_count--;
    if
    :: completed & LOOKUP_JOBS ->
      running_lookup_count--;
#if FAULT != 12
      recall_batch()
#endif
    :: else
    fi
  }
}

/* gy_pool_run_worker and run_thread. All activities share one expansion of unlock_pool. */
proctype worker(byte slot) {
  DECLARE_LOCALS;
  byte entry_count;
  bool is_spinning, is_exiting;

end_sleep:
  atomic { BIT(posted_semaphores, slot) -> posted_semaphores = posted_semaphores & ~(1 << slot) }
  d_step { ACQUIRE_LOCK; assert(searching_count > 0); searching_count-- }

select_activity:
  if
  :: d_step {
      worker_count > target_count && !is_stopping ->
      worker_count--;
      used_slots = used_slots & ~(1 << slot);
      is_exiting = true
    }
  :: worker_count <= target_count || is_stopping ->
    drain_submitted_jobs();
    take_job();
    if
    :: d_step { job != 0 -> running_count++ }
    :: d_step { job == 0 && is_stopping -> is_exiting = true }
    :: d_step {
        job == 0 && !is_stopping && (completed != 0 || FAULT == 6) && !has_spinner ->
        has_spinner = true;
        is_spinning = true;
        searching_count++
      }
    :: d_step { job == 0 && !is_stopping -> idle_stack[idle_count] = slot; idle_count++ }
    fi
  fi;
  unlock_pool();

  if
  :: job != 0 ->
    do
    :: skip;
#if HAS_OVERFLOW_WORKER
      job_class[slot] = CLASSES_OF(job);
#endif
      run_job();
      if
      :: completed & LOOKUP_JOBS
      :: else -> claim_job()
      fi;
      if
      :: job == 0 -> break
      :: d_step { job != 0 && FAULT != 5 -> post_completion() }
      :: job != 0 && FAULT == 5
      fi
    od;
    lock_after_job();
    goto select_activity
  :: d_step {
      is_spinning && ACQUIRE_LOCK;
      is_spinning = false;
      has_spinner = false;
      searching_count = searching_count - (FAULT != 3)
    }
    goto select_activity
  :: job == 0 && !is_spinning && !is_exiting -> goto end_sleep
  :: d_step { is_exiting -> thread_count-- }
  fi
}

/* overflow_worker.c */

#if HAS_OVERFLOW_WORKER
#define WORKER_CLASS(slot) (BIT(used_slots, slot) -> job_class[(slot) % WORKERS] : 0)
#define STARVED_CLASSES (STARVABLE_CLASSES & ~(WORKER_CLASS(0) | WORKER_CLASS(1) | WORKER_CLASS(2)))
#define STARTABLE_IF_LISTED (waiting_jobs & (LOOKUP_SLOT_COUNT > 0 -> ALL_JOBS : ~LOOKUP_JOBS))

/* A timeout after which the thread would only wait again is omitted: it would hide a deadlock. */
#define HAS_PROGRESS_ON_TIMEOUT                                                \
  (is_stopping || submitted != 0 || (STARTABLE_IF_LISTED & STARVED_CLASSES) || \
   !(STARTABLE_IF_LISTED & STARVABLE_CLASSES))

active proctype overflow_worker() {
  DECLARE_LOCALS;
  bool is_parking;

end_absent:
  d_step { has_overflow_thread -> has_overflow_wakeup = false }
  do
  :: d_step { is_stopping && !is_locked -> thread_count-- }
    break
  :: d_step { !is_stopping && ACQUIRE_LOCK }
    list_waiting_jobs();
    d_step {
      selected = CANDIDATES & STARVED_CLASSES;
      job = OLDEST(selected);
      classes = STARVABLE_CLASSES;
      if
      :: job != 0 -> start_listed_job(); running_count++
      :: else ->
        is_parking = (COUNT_STARTABLE(classes) == 0);
        overflow_state = (is_parking -> OVERFLOW_PARKED : OVERFLOW_ACTIVE)
      fi
    }
    unlock_pool();
    if
    :: job != 0 -> run_job(); lock_after_job(); unlock_pool()
    :: job == 0 && !is_parking ->
      d_step { has_overflow_wakeup || HAS_PROGRESS_ON_TIMEOUT -> has_overflow_wakeup = false }
    :: is_parking ->
end_parked:
      atomic { has_overflow_wakeup -> has_overflow_wakeup = false; is_parking = false }
    fi
  od
}
#endif

/* lifecycle.c */

#define ACQUIRE_BOTH_LOCKS \
  !is_registry_locked && !is_locked -> is_registry_locked = true; is_locked = true

inline add_idle_worker(slot) {
  idle_stack[idle_count] = slot;
  idle_count++;
  worker_count++
}

/* DEFER_STOP restricts the search to stops that begin after the overflow worker is activated and
 * before any job has finished. */
#ifdef DEFER_STOP
#define CAN_STOP (overflow_state != OVERFLOW_ABSENT && finished_jobs == 0)
#else
#define CAN_STOP true
#endif

#if defined(RESIZES) || defined(STOPS)
/* RESIZES shrinks the pool by one worker and restores its size. STOPS then stops it. */
proctype controller() {
  DECLARE_LOCALS;
  byte slot, preceding_jobs;
#ifdef RESIZES
  do
  :: d_step {
      ACQUIRE_BOTH_LOCKS;
      target_count = (target_count == WORKERS -> WORKERS - 1 : WORKERS)
    }
    if
    :: worker_count < target_count ->
      atomic {
        do
        :: BIT(used_slots, slot) -> slot++
        :: else -> break
        od;
        used_slots = used_slots | (1 << slot);
        thread_count++;
        run worker(slot);
        is_locked = false
      }
      d_step { ACQUIRE_LOCK; add_idle_worker(slot); slot = 0 }
    :: else
    fi;
    d_step { recall_batch(); is_registry_locked = false }
    unlock_pool();
    if
    :: target_count == WORKERS -> break
#ifdef STOPS
    :: target_count < WORKERS -> break
#endif
    :: target_count < WORKERS
    :: target_count < WORKERS && blocking_jobs == 0 -> worker_count == target_count
    fi
  od;
#endif
#ifdef STOPS
#ifdef DEFER_STOP
end_before_stop:
#endif
  atomic { CAN_STOP && ACQUIRE_BOTH_LOCKS; preceding_jobs = pushed_jobs }
#if FAULT != 16
  list_waiting_jobs();
#endif
  d_step {
    startable = (FAULT == 17 -> ALL_JOBS : enqueued);
    is_stopping = true;
    is_registry_locked = false
  }
  unlock_pool();
  has_overflow_wakeup = HAS_OVERFLOW_WORKER;
  thread_count == 0;
  assert((preceding_jobs & ~finished_jobs) == 0)
#endif
}
#endif

#ifdef TESTS_IDLE
/* gy_pool_is_idle, on the thread of another loop. */
active proctype idle_observer() {
  byte preceding_jobs;
  if
  :: d_step { submitted == 0 -> preceding_jobs = pushed_jobs }
    assert(is_busy || (preceding_jobs & ~finished_jobs) == 0)
  :: submitted != 0
  fi
}
#endif

/* The loop's thread: gy_pool_submit and gy_job_cancel. */
init {
  DECLARE_LOCALS;
  bool was_parked, has_cancelled;

  atomic {
#ifdef HAS_ONE_CPU
    has_one_cpu = HAS_ONE_CPU;
#else
    if
    :: has_one_cpu = true
    :: has_one_cpu = false
    fi;
#endif
#ifdef ANY_JOB_BLOCKS
    do
    :: blocking_jobs < 1 << (JOBS - 1) -> blocking_jobs = (blocking_jobs -> blocking_jobs << 1 : 1)
    :: break
    od;
#endif
    do
    :: worker_count < WORKERS -> run worker(worker_count); add_idle_worker(worker_count)
    :: else -> break
    od;
    thread_count = WORKERS;
    used_slots = (1 << WORKERS) - 1;
#if defined(RESIZES) || defined(STOPS)
    run controller()
#endif
  }

  do
  :: if
    :: d_step {
        pushed_jobs != ALL_JOBS ->
        job = pushed_jobs + 1;
        submitted = submitted | job;
        was_parked = has_parked_mark && FAULT != 2;
        has_parked_mark = false;
        pushed_jobs = pushed_jobs | job;
        waiting_jobs = waiting_jobs | job;
        jobs_after_stop = jobs_after_stop | (is_stopping -> job : 0)
      }
      if
      :: was_parked || ((locking_classes & job) && FAULT != 10) ->
        d_step { ACQUIRE_LOCK; was_parked = false }
        drain_submitted_jobs()
      :: else -> goto return_from_submit
      fi
#ifdef CANCELS
    :: atomic { /* Cancels any one job that is in flight. */
        !has_cancelled && (pushed_jobs & ~completed_jobs) && ACQUIRE_LOCK;
        has_cancelled = true;
        job = 1;
        do
        :: job << 1 <= (pushed_jobs & ~completed_jobs) -> job = job << 1
        :: job & pushed_jobs & ~completed_jobs -> break
        od
      }
      list_waiting_jobs();
      d_step {
        assert((listed & job) == (waiting_jobs & job));
        completed = listed & job;
        listed = listed & ~job;
        waiting_jobs = waiting_jobs & ~job;
        finished_jobs = finished_jobs | completed
      }
#endif
    :: pushed_jobs == ALL_JOBS -> break
    fi;
    unlock_pool();
return_from_submit:
    atomic { returned_jobs = pushed_jobs & HIGH_JOBS; job = 0 }
  od;

  timeout; /* No other thread can take a step. */
  assert(completed_jobs == startable && running_count == 0 && searching_count == 0);
  if
  :: is_stopping -> assert(thread_count == 0)
  :: else -> assert(!is_busy && has_parked_mark && idle_count == target_count)
  fi
}
