// Access to the action of SIGCHLD, for the POSIX process code. Any thread.
#ifndef GY_UNIX_PROCESS_SIGNAL_H
#define GY_UNIX_PROCESS_SIGNAL_H

#include <signal.h>

#include "unix/system/signal_mask.h"

// The program's own action for SIGCHLD, disregarding the library's handler. gy_os_signal_init must
// be called before the three functions below.
typedef enum {
  SIGCHLD_DEFAULT,
  SIGCHLD_IGNORED,  // SIG_IGN, or SA_NOCLDWAIT without a handler: exit statuses are discarded.
  SIGCHLD_HANDLED,
} gy_sigchld_disposition_t;

gy_sigchld_disposition_t gy_sigchld_get_disposition(void);

// Clears SA_NOCLDWAIT in the program's action. If it returns true, call gy_sigchld_resume_nocldwait
// once the child is reaped; the last such call sets the flag again.
bool gy_sigchld_suspend_nocldwait(void);
void gy_sigchld_resume_nocldwait(void);

#endif
