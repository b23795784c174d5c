/*
 * A Spin model of one serial queue: appending and withdrawing jobs while workers end their turns.
 * It mirrors src/pool/serial_queue.c, with one step for each atomic operation. The pool is a set of
 * jobs under a lock, which pool.pml refines. message_queue.pml describes the lines below.
 *
 * Jobs run one at a time and in order, each is completed once, and those that ran are completed in
 * order. A job that no worker has taken can always be withdrawn. A lost job is a deadlock.
 *
 * CONFIG serial: -DJOBS=4 -DWORKERS=2
 *
 * FAULT 1 serial: an append tests and sets `successor` in two steps
 * FAULT 2 serial: a worker takes the successor before it takes the pool's lock
 * FAULT 3 serial: withdrawing a job from the pool does not start the next one
 * FAULT 4 serial: a completion that arrives early is not deferred
 */
#define NONE 0 /* Jobs are numbered from 1. */
#define BIT(job) (1 << (job))

byte successor[JOBS + 1]; /* Atomic. */
byte listed_job;          /* Under the pool's lock. */
chan completions = [JOBS] of { byte };

/* Ghost variables, which exist only to state the properties. */
byte taken_jobs, running_job, last_started_job;

inline start_job(job) {
  assert(listed_job == NONE || job == NONE);
  listed_job = (job != NONE -> job : listed_job)
}

active [WORKERS] proctype worker() {
  byte job, next_job;
end_idle:
  do
  :: d_step {
      listed_job != NONE ->
      job = listed_job;
      listed_job = NONE;
      assert(running_job == NONE && job > last_started_job);
      taken_jobs = taken_jobs | BIT(job);
      running_job = job;
      last_started_job = job
    }
    d_step {
      running_job = NONE;
      next_job = successor[job];
      successor[job] = job;
#if FAULT == 2
    }
    d_step {
#endif
      start_job(next_job);
      next_job = NONE
    }
    atomic { completions!job; job = NONE }
  od
}

inline remove_from_queue(job) {
  next[previous[job]] = next[job];
  previous[next[job]] = previous[job];
  last = (next[job] == NONE -> previous[job] : last);
  pending_jobs = pending_jobs & ~BIT(job)
}

active proctype loop() {
  byte previous[JOBS + 1], next[JOBS + 1];
  byte last, job, appended_count, pending_jobs, deferred_jobs, last_completed_job, withdrawal_count;
  do
  :: d_step { /* gy_serial_append */
      appended_count < JOBS ->
      appended_count++;
      job = appended_count;
      previous[job] = last;
      next[last] = job;
      last = job;
      pending_jobs = pending_jobs | BIT(job)
    }
    if
    :: atomic {
        previous[job] != NONE && successor[previous[job]] == NONE ->
#if FAULT == 1
      }
      atomic {
#endif
        successor[previous[job]] = job
      }
    :: previous[job] == NONE || successor[previous[job]] != NONE -> d_step { start_job(job) }
    fi;
    job = NONE
  :: atomic { /* gy_serial_withdraw, of any pending job. */
      pending_jobs != 0 && withdrawal_count < 2 ->
      withdrawal_count++;
      job = last;
      do
      :: previous[job] != NONE -> job = previous[job]
      :: break
      od
    }
    if
    :: d_step {
        previous[job] != NONE && successor[previous[job]] == job ->
        successor[previous[job]] = next[job];
        remove_from_queue(job)
      }
    :: previous[job] == NONE || successor[previous[job]] != job ->
      if
      :: d_step { listed_job == job -> listed_job = NONE }
        d_step { start_job((FAULT == 3 -> NONE : next[job])); remove_from_queue(job) }
      :: d_step { listed_job != job -> assert(taken_jobs & BIT(job)) }
      fi
    fi;
    job = NONE
  :: atomic { /* gy_serial_complete, which accesses nothing that is shared. */
      completions?job;
      deferred_jobs = deferred_jobs | BIT(job);
      do
      :: (deferred_jobs & BIT(job)) && (previous[job] == NONE || FAULT == 4) ->
        assert((pending_jobs & BIT(job)) && job > last_completed_job);
        last_completed_job = job;
        deferred_jobs = deferred_jobs & ~BIT(job);
        remove_from_queue(job);
        job = next[job]
      :: else -> break
      od;
      job = NONE
    }
  :: appended_count == JOBS && pending_jobs == 0 -> break
  od;
  timeout; /* No other thread can take a step. */
  assert(empty(completions) && last == NONE)
}
