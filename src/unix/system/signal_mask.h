// The calling thread's signal mask. Any thread.
#ifndef GY_UNIX_SYSTEM_SIGNAL_MASK_H
#define GY_UNIX_SYSTEM_SIGNAL_MASK_H

#include <pthread.h>
#include <signal.h>

// Blocks every signal in this thread, and returns the previous mask.
static inline sigset_t gy_signals_block_all(void) {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
  return previous_mask;
}

static inline void gy_signals_set_mask(const sigset_t* mask) {
  pthread_sigmask(SIG_SETMASK, mask, NULL);
}

#endif
