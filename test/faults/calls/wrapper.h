// Macros that define the wrapper of a function that the library calls.
//
// Each wrapper lists the errors that the function's manual page gives for valid arguments. EINTR is
// added for every file system call, because FUSE and NFS can return it from any operation.
#ifndef TEST_FAULTS_CALLS_WRAPPER_H
#define TEST_FAULTS_CALLS_WRAPPER_H

#include <errno.h>
#include <stddef.h>

#include "faults/injector.h"

#define INTERRUPTED RECOVERABLE(EINTR)
#define FD_CREATION_FAULTS EMFILE, ENFILE, ENOMEM

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types and parenthesized lists.
#define WRAP(type, name, parameters) \
  type __wrap_##name parameters;     \
  type __wrap_##name parameters

// Defines a wrapper that, on an injected fault, returns `failure` without calling `name`.
#define WRAP_RETURNING(type, failure, name, parameters, arguments, ...) \
  WRAP(type, name, parameters) {                                        \
    return INJECT_FAULT(__VA_ARGS__) ? (failure) : name arguments;      \
  }                                                                     \
  type __wrap_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// For a function that returns -1 and sets errno, and for one that returns the error number.
#define WRAP_SETTING_ERRNO(...) WRAP_RETURNING(int, -1, __VA_ARGS__)
#define WRAP_RETURNING_ERRNO(...) WRAP_RETURNING(int, errno, __VA_ARGS__)

#endif
