// Tests environment variables, well-known directories, the current user, and process and system
// information.
#include "support/fs_fixture.h"
#include "support/platform.h"

typedef int (*string_getter_t)(char* buffer, size_t* size);

static char string_buffer[4096];

static const char* get_string(string_getter_t getter) {
  size_t size = sizeof string_buffer;
  assert_ok(getter(string_buffer, &size));
  assert_int_equal(size, strlen(string_buffer));
  return string_buffer;
}

static int get_variable(char* buffer, size_t* size) {
  return uv_os_getenv("GYRE_TEST_VALUE", buffer, size);
}

static void string_getters_return_required_size(void** state) {
  const string_getter_t getters[] = {get_variable, uv_cwd, uv_os_homedir, uv_os_tmpdir,
                                     uv_os_gethostname};
  assert_ok(uv_os_setenv("GYRE_TEST_VALUE", "value"));
  assert_ok(uv_os_setenv("HOME", "/home"));
  for (size_t i = 0; i < COUNT_OF(getters); i++) {
    char copy[sizeof string_buffer];
    size_t length = strlen(get_string(getters[i]));
    size_t size = length;
    memset(copy, '#', sizeof copy);
    assert_status(getters[i](copy, &size), UV_ENOBUFS);
    assert_int_equal(size, length + 1);
    assert_int_equal(copy[length], '#');
    assert_ok(getters[i](copy, &size));
    assert_int_equal(size, length);
    assert_string_equal(copy, string_buffer);

    assert_status(getters[i](NULL, &size), UV_EINVAL);
    assert_status(getters[i](copy, NULL), UV_EINVAL);
    assert_status(getters[i](copy, &(size_t){0}), UV_EINVAL);
  }
}

static void variables_can_be_set_and_unset(void** state) {
  const char* const values[] = {"first", " a=b \"c\"\n", "\xC3\xA4\xF0\x9F\x8C\x80", ""};
  for (size_t i = 0; i < COUNT_OF(values); i++) {
    assert_ok(uv_os_setenv("GYRE_TEST_VALUE", values[i]));
    assert_string_equal(get_string(get_variable), values[i]);
  }
  for (int i = 0; i < 2; i++) {
    assert_ok(uv_os_unsetenv("GYRE_TEST_VALUE"));
    assert_status(get_variable(string_buffer, &(size_t){sizeof string_buffer}), UV_ENOENT);
  }
}

static void variable_functions_reject_invalid_arguments(void** state) {
  const char* const system_name[] = {NULL, "", "GYRE=TEST"};
  for (size_t i = 0; i < COUNT_OF(system_name); i++) {
    assert_status(uv_os_setenv(system_name[i], "value"), UV_EINVAL);
    assert_status(uv_os_unsetenv(system_name[i]), UV_EINVAL);
  }
  assert_status(uv_os_setenv("GYRE_TEST_VALUE", NULL), UV_EINVAL);
  assert_status(uv_os_getenv(NULL, string_buffer, &(size_t){sizeof string_buffer}), UV_EINVAL);
}

static void environ_returns_copy(void** state) {
  uv_env_item_t* items = NULL;
  int count = 0;
  assert_ok(uv_os_setenv("GYRE_TEST_VALUE", "a=b"));
  assert_ok(uv_os_environ(&items, &count));
  assert_ok(uv_os_setenv("GYRE_TEST_VALUE", "later"));
  for (int i = 0; i < count; i++) {
    if (strcmp(items[i].name, "GYRE_TEST_VALUE") == 0)
      log_event("%s", items[i].value);
  }
  assert_event_log("a=b");
  uv_os_free_environ(items, count);

  fail_allocations_after(0);
  assert_status(uv_os_environ(&items, &count), UV_ENOMEM);
  assert_null(items);
  assert_int_equal(count, 0);
}

static void chdir_changes_working_directory(void** state) {
  char initial_directory[sizeof string_buffer];
  size_t length =
      (size_t)snprintf(initial_directory, sizeof initial_directory, "%s", get_string(uv_cwd));
  write_file("subdirectory/file", "");
  assert_status(uv_chdir("missing"), UV_ENOENT);
  assert_true(uv_chdir("subdirectory/file") < 0);
  assert_ok(uv_chdir("subdirectory/"));
  assert_string_equal(get_string(uv_cwd) + length + 1, "subdirectory");
  assert_ok(uv_chdir(initial_directory));
  assert_string_equal(get_string(uv_cwd), initial_directory);
}

static void exepath_truncates_to_buffer_size(void** state) {
  char truncated[5];
  size_t size = sizeof truncated;
  assert_non_null(strstr(get_string(uv_exepath), "environment_test"));
  assert_true(path_exists(string_buffer));
  assert_ok(uv_exepath(truncated, &size));
  string_buffer[4] = '\0';
  assert_string_equal(truncated, string_buffer);
  assert_int_equal(size, 4);
  size = 1;
  assert_ok(uv_exepath(truncated, &size));
  assert_int_equal(size, 0);
  assert_int_equal(truncated[0], '\0');
  assert_status(uv_exepath(truncated, &size), UV_EINVAL);
}

static void get_passwd_returns_name_and_home_directory(void** state) {
  uv_passwd_t user;
  int error = uv_os_get_passwd(&user);
  skip_if(error == UV_ENOENT, "the current user has no passwd entry, as in many containers");
  assert_ok(error);
  assert_true(strlen(user.username) > 0);
  assert_true(strlen(user.homedir) > 0);
  for (int i = 0; i < 2; i++) {
    uv_os_free_passwd(&user);
    assert_null(user.username);
    assert_null(user.homedir);
    assert_null(user.shell);
  }
  uv_os_free_passwd(NULL);
  uv_os_free_group(NULL);
}

static void getters_reject_null_output_pointers(void** state) {
  assert_status(uv_os_environ(NULL, &(int){0}), UV_EINVAL);
  assert_status(uv_os_environ(&(uv_env_item_t*){NULL}, NULL), UV_EINVAL);
  assert_status(uv_cpu_info(NULL, &(int){0}), UV_EINVAL);
  assert_status(uv_cpu_info(&(uv_cpu_info_t*){NULL}, NULL), UV_EINVAL);
  assert_status(uv_exepath(NULL, &(size_t){1}), UV_EINVAL);
  assert_status(uv_exepath(string_buffer, NULL), UV_EINVAL);
  assert_status(uv_chdir(NULL), UV_EINVAL);
  assert_status(uv_os_get_passwd(NULL), UV_EINVAL);
  assert_status(uv_os_getpriority(0, NULL), UV_EINVAL);
  assert_status(uv_os_uname(NULL), UV_EINVAL);
  assert_status(uv_uptime(NULL), UV_EINVAL);
  assert_status(uv_getrusage(NULL), UV_EINVAL);
  assert_status(uv_getrusage_thread(NULL), UV_EINVAL);
  assert_status(uv_resident_set_memory(NULL), UV_EINVAL);
}

static void priority_requires_valid_range_and_pid(void** state) {
  int priority_by_zero = 100;
  int priority_by_pid = 200;
  assert_true(uv_os_getpid() > 0);
  assert_int_not_equal(uv_os_getppid(), uv_os_getpid());
  assert_ok(uv_os_getpriority(0, &priority_by_zero));
  assert_ok(uv_os_getpriority(uv_os_getpid(), &priority_by_pid));
  assert_int_equal(priority_by_zero, priority_by_pid);
  assert_status(uv_os_setpriority(0, UV_PRIORITY_HIGHEST - 1), UV_EINVAL);
  assert_status(uv_os_setpriority(0, UV_PRIORITY_LOW + 1), UV_EINVAL);
  assert_status(uv_os_getpriority(INT32_MAX, &priority_by_pid), UV_ESRCH);
  assert_status(uv_os_setpriority(INT32_MAX, UV_PRIORITY_LOW), UV_ESRCH);
}

static int64_t get_cpu_time_us(int (*getter)(uv_rusage_t*)) {
  uv_rusage_t usage;
  assert_ok(getter(&usage));
  assert_in_range(usage.ru_utime.tv_usec, 0, 999999);
  return ((int64_t)usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
         usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
}

static void assert_cpu_time_increases(int (*getter)(uv_rusage_t*)) {
  int64_t initial_cpu_time_us = get_cpu_time_us(getter);
  for (uint64_t start_time_ns = uv_hrtime(); get_cpu_time_us(getter) <= initial_cpu_time_us;)
    assert_true(uv_hrtime() - start_time_ns < 20 * NS_PER_SECOND);
}

static void resource_usage_reports_memory_and_cpu_time(void** state) {
  size_t resident_size = 0;
  assert_status(uv_resident_set_memory(&resident_size), GENERIC_BUILD ? UV_ENOSYS : 0);
  if (!GENERIC_BUILD)
    assert_in_range(resident_size, 4096, uv_get_total_memory());
  assert_cpu_time_increases(uv_getrusage);
  skip_if(uv_getrusage_thread(&(uv_rusage_t){0}) == UV_ENOTSUP,
          "this system has no per-thread resource usage");
  assert_cpu_time_increases(uv_getrusage_thread);
}

static void system_stats_are_in_valid_ranges(void** state) {
  uint64_t total_memory = uv_get_total_memory();
  uint64_t memory_limit = uv_get_constrained_memory();
  assert_true(total_memory > 1 << 20);
  assert_in_range(uv_get_free_memory(), 1, total_memory);
  assert_in_range(uv_get_available_memory(), 0,
                  memory_limit > 0 ? min_u64(memory_limit, total_memory) : total_memory);

  double first_uptime = 0;
  double second_uptime = 0;
  assert_ok(uv_uptime(&first_uptime));
  assert_ok(uv_uptime(&second_uptime));
  assert_true(first_uptime > 0);
  assert_true(second_uptime >= first_uptime);

  double load[] = {-1, -1, -1};
  uv_loadavg(load);
  assert_true(load[0] >= 0);
  assert_true(load[1] >= 0);
  assert_true(load[2] >= 0);

  uv_utsname_t system_name;
  assert_ok(uv_os_uname(&system_name));
  assert_true(strlen(system_name.sysname) > 0);
  assert_true(strlen(system_name.release) > 0);
  assert_true(strlen(system_name.machine) > 0);
  assert_true(strlen(get_string(uv_os_gethostname)) < UV_MAXHOSTNAMESIZE);
}

static void cpu_info_handles_each_allocation_failure(void** state) {
  uv_cpu_info_t* cpus = NULL;
  int count = 0;
  int error = UV_ENOMEM;
  for (unsigned allocation_limit = 0; error == UV_ENOMEM; allocation_limit++) {
    assert_null(cpus);
    assert_int_equal(count, 0);
    fail_allocations_after(allocation_limit);
    error = uv_cpu_info(&cpus, &count);
  }
  allow_allocations();
  assert_ok(error);
  assert_in_range(uv_available_parallelism(), 1, count);
  for (int i = 0; i < count; i++) {
    assert_true(strlen(cpus[i].model) > 0);
    assert_true(cpus[i].speed >= 0);
  }
  uv_free_cpu_info(cpus, count);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(string_getters_return_required_size),
      TEST(variables_can_be_set_and_unset),
      TEST(variable_functions_reject_invalid_arguments),
      TEST(environ_returns_copy),
      TEST(chdir_changes_working_directory),
      TEST(exepath_truncates_to_buffer_size),
      TEST(get_passwd_returns_name_and_home_directory),
      TEST(getters_reject_null_output_pointers),
      TEST(priority_requires_valid_range_and_pid),
      TEST(resource_usage_reports_memory_and_cpu_time),
      TEST(system_stats_are_in_valid_ranges),
      TEST(cpu_info_handles_each_allocation_failure),
  };
  return RUN_TESTS(tests, argc, argv);
}
