// Fixture that spawns the test program or another executable, and captures its stdout.
#ifndef TEST_SUPPORT_WIN_CHILD_PROCESS_H
#define TEST_SUPPORT_WIN_CHILD_PROCESS_H

#include "support/harness.h"

typedef struct {
  uv_process_t process;
  uv_pipe_t pipe;
  bool has_exited;
  bool has_output_eof;
  int64_t status;
  int signal;
  size_t output_length;
  char output[100 * 1000];  // NUL-terminated.
} child_process_t;

extern child_process_t child_process;

const char* get_executable_path(void);

// Spawns `options.file`, or the test program if that is NULL, with stdout redirected to a pipe.
// Returns the result of uv_spawn. On failure, the handles are already closed.
int start_child_process(uv_process_options_t options);

// Runs the loop until the child has exited and its stdout has reached EOF, and closes the handles.
void finish_child_process(void);

#endif
