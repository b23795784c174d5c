// Checks uv.h and the exports of the drop-in library against the ABI of libuv 1.53.0 on Linux
// x86-64.
//
// The tables in linux_x86_64/ describe programs that are already compiled. If a check fails, change
// the header, not the table.

// The tables describe the compiler's default feature set. With _GNU_SOURCE, UV_FS_O_NOATIME is not
// 0.
#undef _GNU_SOURCE
#define _DEFAULT_SOURCE

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "uv.h"

#if !defined(UV_ERRNO_MAP) || !defined(UV_HANDLE_TYPE_MAP) || !defined(UV_REQ_TYPE_MAP) ||   \
    !defined(UV_ONCE_INIT) || !defined(UV_FS_UTIME_NOW) || !defined(UV_FS_UTIME_OMIT) ||     \
    !defined(UV_EXTERN) || !defined(UV_VERSION_SUFFIX) || !defined(UV_VERSION_IS_RELEASE) || \
    !defined(UV_LOOP_USE_IO_URING_SQPOLL)
#error "uv.h does not define a macro that programs use or test with #ifdef"
#endif

typedef struct {
  const char* name;
  const char* property;
  long long actual;
  long long expected;
  const char* expected_type;  // NULL if the type matches.
} fact_t;

// NOLINTBEGIN(bugprone-macro-parentheses): types and members cannot be put in parentheses.
#define GET_TYPE_MISMATCH(actual, type) (__builtin_types_compatible_p(actual, type) ? NULL : #type)

#define SIZE(name, size) {#name, "size", sizeof(name), size, NULL},
#define STRUCT(name, size, tag) {#name, "size", sizeof(name), size, GET_TYPE_MISMATCH(name, tag)},
#define FIELD(owner, member, offset, type)                        \
  {#owner "." #member, "offset", offsetof(owner, member), offset, \
   GET_TYPE_MISMATCH(typeof(((owner*)0)->member), type)},
#define CONSTANT(name, value) {#name, "value", name, value, NULL},
#define TYPEDEF(name, type) {#name, "", 0, 0, GET_TYPE_MISMATCH(name, type)},
#define FUNCTION(name, type) {#name, "", 0, 0, GET_TYPE_MISMATCH(typeof(name), type)},

#define HANDLE(name, size, tag)          \
  STRUCT(name, size, tag)                \
  FIELD(name, data, 0, void*)            \
  FIELD(name, loop, 8, uv_loop_t*)       \
  FIELD(name, type, 16, uv_handle_type)  \
  FIELD(name, close_cb, 24, uv_close_cb) \
  FIELD(name, flags, 88, unsigned int)

#define REQUEST(name, size, tag) \
  STRUCT(name, size, tag)        \
  FIELD(name, data, 0, void*)    \
  FIELD(name, type, 8, uv_req_type)
// NOLINTEND(bugprone-macro-parentheses)

static const fact_t layouts[] = {
#include "linux_x86_64/layouts.inc"
};

static const fact_t constants[] = {
#include "linux_x86_64/constants.inc"
};

static const fact_t typedefs[] = {
#include "linux_x86_64/typedefs.inc"
};

static const fact_t functions[] = {
#include "linux_x86_64/functions.inc"
};

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static bool check_fact(const fact_t* fact) {
  if (fact->actual != fact->expected)
    print_error("%s: %s is %lld, expected %lld\n", fact->name, fact->property, fact->actual,
                fact->expected);
  if (fact->expected_type != NULL)
    print_error("%s: expected type %s\n", fact->name, fact->expected_type);
  return fact->actual == fact->expected && fact->expected_type == NULL;
}

static size_t count_matching_facts(const fact_t* facts, size_t count) {
  size_t match_count = 0;
  for (size_t i = 0; i < count; i++)
    match_count += check_fact(&facts[i]);
  return match_count;
}

// The row counts are hard-coded, so that deleting a failing row does not make a test pass.
static void structs_keep_their_sizes_and_fields(void** state) {
  assert_int_equal(count_matching_facts(layouts, COUNT_OF(layouts)), 336);
}

static void constants_keep_their_values(void** state) {
  assert_int_equal(count_matching_facts(constants, COUNT_OF(constants)), 260);
}

static void typedefs_keep_their_types(void** state) {
  assert_int_equal(count_matching_facts(typedefs, COUNT_OF(typedefs)), 45);
}

static void functions_keep_their_types(void** state) {
  assert_int_equal(count_matching_facts(functions, COUNT_OF(functions)), 319);
}

static void drop_in_exports_every_function(void** state) {
  uv_lib_t drop_in;
  if (uv_dlopen(DROP_IN, &drop_in) != 0)
    fail_msg("%s", uv_dlerror(&drop_in));
  size_t exported_count = 0;
  for (size_t i = 0; i < COUNT_OF(functions); i++) {
    void* address = NULL;
    if (uv_dlsym(&drop_in, functions[i].name, &address) == 0)
      exported_count++;
    else
      print_error("%s\n", uv_dlerror(&drop_in));
  }
  uv_dlclose(&drop_in);
  assert_int_equal(exported_count, COUNT_OF(functions));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(structs_keep_their_sizes_and_fields),
      cmocka_unit_test(constants_keep_their_values),
      cmocka_unit_test(typedefs_keep_their_types),
      cmocka_unit_test(functions_keep_their_types),
      cmocka_unit_test(drop_in_exports_every_function),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
