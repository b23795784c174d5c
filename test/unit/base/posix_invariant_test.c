// Tests INVARIANT, the only way in which the library terminates the process.
#include <unistd.h>

#include "support/fs_fixture.h"

// The child leaves its SIGABRT handler through siglongjmp, so that no core file is written.
static sigjmp_buf abort_jump_buffer;

static void jump_out_of_abort(int signal_number) {
  siglongjmp(abort_jump_buffer, 1);
}

static int violate_invariant(void) {
  if (dup2(open("errors", O_WRONLY | O_CREAT, 0600), STDERR_FILENO) == -1 ||
      sigaction(SIGABRT, &(struct sigaction){.sa_handler = jump_out_of_abort}, NULL) == -1)
    return 1;
  if (sigsetjmp(abort_jump_buffer, 1) != 0)
    return 0;
  INVARIANT(uv_version() > 0);
  INVARIANT(uv_version() == 0);
  return 2;
}

static void violated_invariant_is_printed_before_abort(void** state) {
  assert_passes_in_child(violate_invariant);
  const char* errors = read_file("errors");
  assert_non_null(strstr(errors, "gyre: broken invariant at "));
  assert_non_null(strstr(errors, "posix_invariant_test.c:"));
  assert_non_null(strstr(errors, ": uv_version() == 0\n"));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(violated_invariant_is_printed_before_abort),
  };
  return RUN_TESTS(tests, argc, argv);
}
