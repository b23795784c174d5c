// The names and messages of error codes. Any thread.
#include "os/error.h"

#include <stdio.h>

#include "base/atomic.h"
#include "base/base.h"
#include "uv.h"

#define UNKNOWN_ERROR "Unknown system error"

typedef struct {
  int code;
  const char* name;
  const char* message;
} known_error_t;

#define KNOWN_ERROR(name, message) {UV_##name, #name, message},
static const known_error_t known_errors[] = {UV_ERRNO_MAP(KNOWN_ERROR)};

// The string for an unknown code must also remain valid until the process exits. A fixed-size cache
// provides that without leaking memory.
static struct {
  uint32_t is_ready;  // Atomic.
  int code;
  char message[sizeof UNKNOWN_ERROR " -2147483648"];
} unknown_errors[64];
static uint32_t unknown_error_count;  // Atomic.

static const known_error_t* find_known_error(int code) {
  for (size_t i = 0; i < COUNT_OF(known_errors); i++) {
    if (known_errors[i].code == code)
      return &known_errors[i];
  }
  return NULL;
}

// Copies `known_string` to `buffer`, or formats `code` as an unknown error if that is NULL.
static char* format_error(const char* known_string, int code, char* buffer, size_t size) {
  if (known_string != NULL)
    (void)snprintf(buffer, size, "%s", known_string);
  else
    (void)snprintf(buffer, size, UNKNOWN_ERROR " %d", code);
  return buffer;
}

static const char* intern_unknown_error(int code) {
  for (size_t i = 0; i < COUNT_OF(unknown_errors); i++) {
    if (ATOMIC_LOAD(&unknown_errors[i].is_ready) && unknown_errors[i].code == code)
      return unknown_errors[i].message;
  }
  uint32_t slot = ATOMIC_LOAD(&unknown_error_count);
  do {
    if (slot == COUNT_OF(unknown_errors))
      return UNKNOWN_ERROR;
  } while (!ATOMIC_COMPARE_EXCHANGE(&unknown_error_count, &slot, slot + 1));
  unknown_errors[slot].code = code;
  format_error(NULL, code, unknown_errors[slot].message, sizeof unknown_errors[slot].message);
  ATOMIC_STORE(&unknown_errors[slot].is_ready, 1);
  return unknown_errors[slot].message;
}

const char* uv_strerror(int error) {
  const known_error_t* known = find_known_error(error);
  return known != NULL ? known->message : intern_unknown_error(error);
}

const char* uv_err_name(int error) {
  const known_error_t* known = find_known_error(error);
  return known != NULL ? known->name : intern_unknown_error(error);
}

char* uv_strerror_r(int error, char* buffer, size_t size) {
  const known_error_t* known = find_known_error(error);
  return format_error(known != NULL ? known->message : NULL, error, buffer, size);
}

char* uv_err_name_r(int error, char* buffer, size_t size) {
  const known_error_t* known = find_known_error(error);
  return format_error(known != NULL ? known->name : NULL, error, buffer, size);
}

int uv_translate_sys_error(int system_error) {
  return system_error > 0 ? gy_os_translate_error(system_error) : system_error;
}
