// Implements os/signal.h on POSIX systems. Any thread; `lock` guards all static state.
#include "os/signal.h"

#include "os/thread.h"
#include "system/once.h"
#include "unix/process/signal.h"
#include "unix/system/descriptor.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t lock_owner_mask;  // The signal mask to restore on unlock.

// The program's actions, for the signals whose handler is currently the library's.
static struct sigaction saved_actions[SIGNAL_LIMIT];

static struct {
  size_t count;
  void (*handler)(int);  // The handler whose SA_NOCLDWAIT was cleared.
} nocldwait_suspension;

void gy_os_signal_lock(void) {
  sigset_t mask = gy_signals_block_all();
  pthread_mutex_lock(&lock);
  lock_owner_mask = mask;
}

void gy_os_signal_unlock(void) {
  sigset_t mask = lock_owner_mask;
  pthread_mutex_unlock(&lock);
  gy_signals_set_mask(&mask);
}

static void unlock_in_child(void) {
  gy_signal_on_forked();
  gy_os_signal_unlock();
}

static int register_fork_handlers(void) {
  return gy_os_register_fork_handlers(gy_os_signal_lock, gy_os_signal_unlock, unlock_in_child);
}

int gy_os_signal_init(void) {
  static gy_once_t once;
  return gy_run_once(&once, register_fork_handlers);
}

int gy_os_signal_set_catch_mode(int signum, gy_catch_mode_t mode) {
  struct sigaction* saved_action = &saved_actions[signum];
  struct sigaction current_action;
  if (sigaction(signum, NULL, &current_action) == -1)
    return gy_get_last_error();
  // The current action is the program's, and may have replaced the library's. CATCH_NEVER leaves it
  // installed, and the other modes save it to be restored later.
  if (current_action.sa_handler != gy_signal_on_delivery) {
    if (mode == CATCH_NEVER)
      return 0;
    *saved_action = current_action;
  }

  // Block all signals during the handler. A nested handler could call longjmp(3), and closing a
  // loop waits for the library's handler to return.
  struct sigaction library_action = {.sa_handler = gy_signal_on_delivery, .sa_flags = SA_RESTART};
  sigfillset(&library_action.sa_mask);
  // SA_RESETHAND always resets to SIG_DFL, which may terminate the process, so it is used only if
  // the saved action is SIG_DFL too.
  if (mode == CATCH_ONCE && saved_action->sa_handler == SIG_DFL)
    library_action.sa_flags |= (int)SA_RESETHAND;
  return gy_check_success(
      sigaction(signum, mode == CATCH_NEVER ? saved_action : &library_action, NULL));
}

// Returns the program's action for SIGCHLD. Sets `*is_installed` to false if the library's handler
// has replaced it.
static struct sigaction get_sigchld_action(bool* is_installed) {
  struct sigaction action = {.sa_handler = SIG_DFL};
  sigaction(SIGCHLD, NULL, &action);
  *is_installed = action.sa_handler != gy_signal_on_delivery;
  return *is_installed ? action : saved_actions[SIGCHLD];
}

static void set_sigchld_action(const struct sigaction* action, bool is_installed) {
  if (is_installed)
    sigaction(SIGCHLD, action, NULL);
  else
    saved_actions[SIGCHLD] = *action;
}

gy_sigchld_disposition_t gy_sigchld_get_disposition(void) {
  bool is_installed = false;
  gy_os_signal_lock();
  struct sigaction action = get_sigchld_action(&is_installed);
  gy_os_signal_unlock();
  if (action.sa_handler == SIG_DFL)
    return action.sa_flags & SA_NOCLDWAIT ? SIGCHLD_IGNORED : SIGCHLD_DEFAULT;
  return action.sa_handler == SIG_IGN ? SIGCHLD_IGNORED : SIGCHLD_HANDLED;
}

bool gy_sigchld_suspend_nocldwait(void) {
  bool is_installed = false;
  gy_os_signal_lock();
  struct sigaction action = get_sigchld_action(&is_installed);
  bool is_suspended = nocldwait_suspension.count > 0 || (action.sa_flags & SA_NOCLDWAIT);
  if (action.sa_flags & SA_NOCLDWAIT) {
    action.sa_flags &= ~SA_NOCLDWAIT;
    set_sigchld_action(&action, is_installed);
    nocldwait_suspension.handler = action.sa_handler;
  }
  nocldwait_suspension.count += is_suspended;
  gy_os_signal_unlock();
  return is_suspended;
}

void gy_sigchld_resume_nocldwait(void) {
  bool is_installed = false;
  gy_os_signal_lock();
  struct sigaction action = get_sigchld_action(&is_installed);
  if (--nocldwait_suspension.count == 0 && action.sa_handler == nocldwait_suspension.handler) {
    action.sa_flags |= SA_NOCLDWAIT;
    set_sigchld_action(&action, is_installed);
  }
  gy_os_signal_unlock();
}
