// Wrappers of the calls for processes, threads, users, name resolution and system information.

#include <dlfcn.h>
#include <grp.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "faults/calls/wrapper.h"

WRAP_SETTING_ERRNO(fork, (void), (), EAGAIN, ENOMEM);

// A vfork child must not return from the function that called vfork, so this wrapper calls fork.
WRAP(pid_t, vfork, (void)) {
  return INJECT_FAULT(EAGAIN, ENOMEM) ? -1 : fork();
}

WRAP_SETTING_ERRNO(execve, (const char* path, char* const args[], char* const environment[]),
                   (path, args, environment), FD_CREATION_FAULTS, E2BIG, EIO, ETXTBSY, EAGAIN);
WRAP_SETTING_ERRNO(setuid, (uid_t user), (user), EPERM, EAGAIN);
WRAP_SETTING_ERRNO(setgid, (gid_t group), (group), EPERM);
WRAP_SETTING_ERRNO(setgroups, (size_t count, const gid_t* groups), (count, groups),
                   RECOVERABLE(EPERM), ENOMEM);
WRAP_SETTING_ERRNO(setsid, (void), (), EPERM);
WRAP_SETTING_ERRNO(kill, (pid_t pid, int signum), (pid, signum), EPERM);
WRAP_SETTING_ERRNO(waitid, (idtype_t type, id_t id, siginfo_t* info, int flags),
                   (type, id, info, flags), INTERRUPTED);

// ECHILD simulates another part of the application reaping the child first.
WRAP(pid_t, waitpid, (pid_t pid, int* status, int flags)) {
  if (INJECT_FAULT(INTERRUPTED))
    return -1;
  pid_t reaped = waitpid(pid, status, flags);
  return reaped > 0 && INJECT_FAULT(ECHILD) ? -1 : reaped;
}

WRAP_RETURNING_ERRNO(pthread_create,
                     (pthread_t * thread, const pthread_attr_t* attributes, void* (*entry)(void*),
                      void* argument),
                     (thread, attributes, entry, argument), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_atfork,
                     (void (*before)(void), void (*parent)(void), void (*child)(void)),
                     (before, parent, child), ENOMEM);
WRAP_RETURNING_ERRNO(pthread_attr_init, (pthread_attr_t * attributes), (attributes), ENOMEM);
WRAP_RETURNING_ERRNO(pthread_mutexattr_init, (pthread_mutexattr_t * attributes), (attributes),
                     ENOMEM);
WRAP_RETURNING_ERRNO(pthread_condattr_init, (pthread_condattr_t * attributes), (attributes),
                     ENOMEM);
WRAP_RETURNING_ERRNO(pthread_mutex_init,
                     (pthread_mutex_t * mutex, const pthread_mutexattr_t* attributes),
                     (mutex, attributes), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_cond_init,
                     (pthread_cond_t * condition, const pthread_condattr_t* attributes),
                     (condition, attributes), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_rwlock_init,
                     (pthread_rwlock_t * lock, const pthread_rwlockattr_t* attributes),
                     (lock, attributes), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_barrier_init,
                     (pthread_barrier_t * barrier, const pthread_barrierattr_t* attributes,
                      unsigned count),
                     (barrier, attributes, count), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_key_create, (pthread_key_t * key, void (*destroy)(void*)),
                     (key, destroy), EAGAIN, ENOMEM);
WRAP_RETURNING_ERRNO(pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock), RECOVERABLE(EAGAIN));
WRAP_RETURNING_ERRNO(pthread_rwlock_tryrdlock, (pthread_rwlock_t * lock), (lock), EAGAIN);
WRAP_SETTING_ERRNO(sem_init, (sem_t * semaphore, int shared, unsigned value),
                   (semaphore, shared, value), ENOSPC);
WRAP_SETTING_ERRNO(sem_wait, (sem_t * semaphore), (semaphore), INTERRUPTED);
WRAP_SETTING_ERRNO(sem_trywait, (sem_t * semaphore), (semaphore), INTERRUPTED);
WRAP_SETTING_ERRNO(nanosleep, (const struct timespec* duration, struct timespec* remaining),
                   (duration, remaining), INTERRUPTED);

// These access another thread's name through a file in /proc, so they can fail with file errors.
WRAP_RETURNING_ERRNO(pthread_setname_np, (pthread_t thread, const char* name), (thread, name),
                     EACCES);
WRAP_RETURNING_ERRNO(pthread_getname_np, (pthread_t thread, char* name, size_t size),
                     (thread, name, size), EMFILE, ENOENT);

// These fail only if a sandbox denies them or the process lacks a privilege.
WRAP_RETURNING_ERRNO(pthread_getaffinity_np, (pthread_t thread, size_t size, cpu_set_t* set),
                     (thread, size, set), EPERM);
WRAP_RETURNING_ERRNO(pthread_setaffinity_np, (pthread_t thread, size_t size, const cpu_set_t* set),
                     (thread, size, set), EPERM, EINVAL);
WRAP_RETURNING_ERRNO(pthread_getschedparam,
                     (pthread_t thread, int* policy, struct sched_param* parameters),
                     (thread, policy, parameters), EPERM);
WRAP_RETURNING_ERRNO(pthread_setschedparam,
                     (pthread_t thread, int policy, const struct sched_param* value),
                     (thread, policy, value), EPERM);
WRAP_SETTING_ERRNO(sched_getaffinity, (pid_t pid, size_t size, cpu_set_t* set), (pid, size, set),
                   RECOVERABLE(EPERM));
WRAP_SETTING_ERRNO(sched_getcpu, (void), (), ENOSYS);
WRAP_SETTING_ERRNO(getpriority, (__priority_which_t which, id_t id), (which, id), EPERM);
WRAP_SETTING_ERRNO(setpriority, (__priority_which_t which, id_t id, int nice), (which, id, nice),
                   EACCES, EPERM);
WRAP_SETTING_ERRNO(getrlimit64, (__rlimit_resource_t which, struct rlimit64* limit), (which, limit),
                   RECOVERABLE(EPERM));
WRAP_SETTING_ERRNO(getrusage, (__rusage_who_t who, struct rusage* usage), (who, usage), EPERM);
WRAP_SETTING_ERRNO(sysinfo, (struct sysinfo * info), (info), EPERM);
WRAP_SETTING_ERRNO(uname, (struct utsname * names), (names), EPERM);

WRAP_SETTING_ERRNO(setenv, (const char* name, const char* value, int replace),
                   (name, value, replace), ENOMEM);
WRAP_RETURNING_ERRNO(
    getpwuid_r, (uid_t id, struct passwd* entry, char* buffer, size_t size, struct passwd** result),
    (id, entry, buffer, size, result), INTERRUPTED, RECOVERABLE(ERANGE), EIO, FD_CREATION_FAULTS);
WRAP_RETURNING_ERRNO(
    getgrgid_r, (gid_t id, struct group* entry, char* buffer, size_t size, struct group** result),
    (id, entry, buffer, size, result), INTERRUPTED, RECOVERABLE(ERANGE), EIO, FD_CREATION_FAULTS);

WRAP_RETURNING(unsigned, 0, if_nametoindex, (const char* name), (name), FD_CREATION_FAULTS);
WRAP_RETURNING(char*, NULL, if_indextoname, (unsigned index, char name[IF_NAMESIZE]), (index, name),
               FD_CREATION_FAULTS);

WRAP(int, getifaddrs, (struct ifaddrs * *list)) {
  int result = INJECT_FAULT(FD_CREATION_FAULTS, EACCES) ? -1 : getifaddrs(list);
  adjust_libc_object_count(result == 0);
  return result;
}

WRAP(void, freeifaddrs, (struct ifaddrs * list)) {
  adjust_libc_object_count(-1);
  freeifaddrs(list);
}

static int get_resolver_error(void) {
  return errno == ENOMEM ? EAI_MEMORY : errno == EAGAIN ? EAI_AGAIN : EAI_SYSTEM;
}

WRAP(int, getaddrinfo,
     (const char* host, const char* service, const struct addrinfo* hints,
      struct addrinfo** list)) {
  int result = INJECT_FAULT(FD_CREATION_FAULTS, EAGAIN, INTERRUPTED)
                   ? get_resolver_error()
                   : getaddrinfo(host, service, hints, list);
  adjust_libc_object_count(result == 0);
  return result;
}

WRAP(void, freeaddrinfo, (struct addrinfo * list)) {
  adjust_libc_object_count(-1);
  freeaddrinfo(list);
}

WRAP_RETURNING(int, get_resolver_error(), getnameinfo,
               (const struct sockaddr* address, socklen_t size, char* host, socklen_t host_size,
                char* service, socklen_t service_size, int flags),
               (address, size, host, host_size, service, service_size, flags), FD_CREATION_FAULTS,
               EAGAIN, INTERRUPTED);

// Only the dynamic loader can set the dlerror message, so the fault is injected as an invalid path.
WRAP(void*, dlopen, (const char* path, int flags)) {
  void* library = dlopen(INJECT_FAULT(ENOMEM) ? "/" : path, flags);
  adjust_libc_object_count(library != NULL);
  return library;
}

WRAP(int, dlclose, (void* library)) {
  adjust_libc_object_count(-1);
  return dlclose(library);
}
