// Catches one signal for the registry's listener, and forwards it to the program's handler. Any
// thread; gy_os_signal_lock guards the static state.
//
// To the registry these handlers are the program's action, which it saves and restores around the
// lifetime of a uv_signal_t.
#include "base/base.h"
#include "os/observe.h"
#include "process/signal_registry.h"
#include "unix/system/descriptor.h"

// The program's handler may itself forward to the one that it replaced. Each interception therefore
// has its own handler and its own saved action, and forwarding cannot form a cycle.
static struct sigaction saved_actions[2];
static unsigned interception_count;

static bool has_handler(const struct sigaction* action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void forward_signal(const struct sigaction* action, int signum, siginfo_t* info,
                           void* context) {
  int saved_errno = errno;
  gy_signal_notify_listener(signum);
  errno = saved_errno;
  if (has_handler(action) && (action->sa_flags & SA_SIGINFO))
    action->sa_sigaction(signum, info, context);
  else if (has_handler(action))
    action->sa_handler(signum);
}

static void forward_to_first_action(int signum, siginfo_t* info, void* context) {
  forward_signal(&saved_actions[0], signum, info, context);
}

static void forward_to_second_action(int signum, siginfo_t* info, void* context) {
  forward_signal(&saved_actions[1], signum, info, context);
}

static void (*const handlers[])(int, siginfo_t*, void*) = {forward_to_first_action,
                                                           forward_to_second_action};

// Returns the action that `action` forwards to, or NULL if it is not an interception.
static const struct sigaction* find_saved_action(const struct sigaction* action) {
  for (size_t i = 0; i < COUNT_OF(handlers); i++) {
    if (action->sa_sigaction == handlers[i])
      return &saved_actions[i];
  }
  return NULL;
}

int gy_os_intercept_signal(int signum) {
  struct sigaction action;
  gy_os_signal_lock();
  int error = gy_check_success(sigaction(signum, NULL, &action));
  if (error == 0 && interception_count < COUNT_OF(handlers) && find_saved_action(&action) == NULL &&
      action.sa_handler != gy_signal_on_delivery) {
    saved_actions[interception_count] = action;
    // A handler keeps its mask and flags.
    action.sa_flags = SA_SIGINFO | (has_handler(&action) ? action.sa_flags : SA_RESTART);
    action.sa_sigaction = handlers[interception_count];
    error = gy_check_success(sigaction(signum, &action, NULL));
    interception_count += error == 0;
  }
  gy_os_signal_unlock();
  return error;
}

void gy_os_restore_signal(int signum) {
  struct sigaction action;
  gy_os_signal_lock();
  if (sigaction(signum, NULL, &action) == 0 && find_saved_action(&action) != NULL)
    sigaction(signum, find_saved_action(&action), NULL);
  gy_os_signal_unlock();
}
