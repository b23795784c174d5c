// The environment variables that enable diagnostics in an unmodified libuv program. Any thread.
//
// Such a program cannot receive an error code for them, and must not fail because of them, so
// errors are printed to stderr.
#include "diagnostics/environment_options.h"
#include "base/memory.h"
#include "base/setting.h"
#include "base/signal_name.h"
#include "diagnostics/exit_stats.h"
#include "diagnostics/explain_signal.h"
#include "diagnostics/trace.h"
#include "gyre.h"
#include "os/thread.h"

static uv_once_t read_options_once = UV_ONCE_INIT;
static uint64_t watchdog_limit_ms;
static int explain_signum;
static bool prints_stats;

static void print_warning(const char* variable, const char* reason) {
  (void)fprintf(stderr, "gyre: ignoring %s: %s\n", variable, reason);
}

// The first process creates `path`. Any other, typically a child process, creates `path`.PID.
static int start_trace(const char* path) {
  int error = gy_trace_start(path, UV_FS_O_EXCL, 0);
  if (error != UV_EEXIST)
    return error;
  size_t size = strlen(path) + sizeof ".-9223372036854775808";
  char* suffixed_path = gy_malloc(size);
  if (suffixed_path == NULL)
    return UV_ENOMEM;
  (void)snprintf(suffixed_path, size, "%s.%ld", path, (long)uv_os_getpid());
  error = gy_trace_start(suffixed_path, UV_FS_O_EXCL, 0);
  gy_free(suffixed_path);
  return error;
}

// Returns the value of `variable`, valid until the next call, or NULL if it is unset, empty or
// untrusted. Uses uv_os_getenv because getenv does not return UTF-8 on Windows.
static const char* get_option_value(const char* variable) {
  static char value[4096];
  size_t size = sizeof value;
  int error = gy_os_environment_is_trusted() ? uv_os_getenv(variable, value, &size) : UV_ENOENT;
  if (error == UV_ENOBUFS)
    print_warning(variable, "value exceeds 4095 bytes");
  return error == 0 && size > 0 ? value : NULL;
}

// A special file always exists, so start_trace would turn /dev/null into /dev/null.PID.
static bool is_special_file(const char* path) {
  uv_fs_t request;
  bool is_special =
      uv_fs_stat(NULL, &request, path, NULL) == 0 && (request.statbuf.st_mode & S_IFMT) != S_IFREG;
  uv_fs_req_cleanup(&request);
  return is_special;
}

static void read_options(void) {
  const char* path = get_option_value("GYRE_TRACE");
  int error = 0;
  if (path != NULL && is_special_file(path))
    print_warning("GYRE_TRACE", "not a regular file");
  else if (path != NULL)
    error = start_trace(path);
  if (error < 0)
    print_warning("GYRE_TRACE", uv_strerror(error));

  const char* limit = get_option_value("GYRE_WATCHDOG");
  if (gy_parse_setting(limit) >= 0)
    watchdog_limit_ms = (uint64_t)gy_parse_setting(limit);
  else if (limit != NULL)
    print_warning("GYRE_WATCHDOG", "not a non-negative integer (milliseconds)");

  const char* signal_name = get_option_value("GYRE_EXPLAIN_ON");
  explain_signum = signal_name != NULL ? gy_parse_signal(signal_name) : 0;
  if (explain_signum < 0)
    print_warning("GYRE_EXPLAIN_ON", explain_signum == UV_ENOTSUP
                                         ? "the signal cannot be caught, or reports a fault"
                                         : "not the name or number of a signal");

  const char* stats = get_option_value("GYRE_STATS");
  prints_stats = gy_parse_setting(stats) == 1;
  if (stats != NULL && !prints_stats && gy_parse_setting(stats) != 0)
    print_warning("GYRE_STATS", "not 0 or 1");
}

void gy_apply_environment_options(uv_loop_t* loop) {
  WITHOUT_CANCELLATION(uv_once(&read_options_once, read_options));
  int error = watchdog_limit_ms > 0 ? gyre_watchdog_start(loop, watchdog_limit_ms, NULL, NULL) : 0;
  if (error < 0)
    print_warning("GYRE_WATCHDOG", uv_strerror(error));
  if (explain_signum > 0 && (error = gy_explain_signal_start(loop->core, explain_signum)) < 0)
    print_warning("GYRE_EXPLAIN_ON", uv_strerror(error));
  if (prints_stats && (error = gy_exit_stats_start(loop->core)) < 0)
    print_warning("GYRE_STATS", uv_strerror(error));
}
