// Tests thread priorities, CPU affinity and thread names on Linux. Priorities are changed only on
// dedicated threads, because an unprivileged process cannot raise a priority again.
#include <sched.h>
#include <sys/resource.h>

#include "support/fs_fixture.h"
#include "support/platform.h"

static uv_barrier_t barrier;
// The thread's priority, as it reads it through getpriority and through uv_thread_getpriority.
static int observed_nice_value;
static int observed_priority;

static void store_own_priority(void* unused) {
  uv_barrier_wait(&barrier);
  observed_nice_value = getpriority(PRIO_PROCESS, 0);
  uv_thread_getpriority(uv_thread_self(), &observed_priority);
}

static void priority_of_another_thread_is_its_nice_value(void** state) {
  int initial_nice_value = getpriority(PRIO_PROCESS, 0);
  assert_ok(uv_barrier_init(&barrier, 2));
  for (int level = UV_THREAD_PRIORITY_LOWEST; level <= UV_THREAD_PRIORITY_HIGHEST; level++) {
    uv_thread_t thread;
    assert_ok(uv_thread_create(&thread, store_own_priority, NULL));
    int error = uv_thread_setpriority(thread, level);
    uv_barrier_wait(&barrier);
    assert_ok(uv_thread_join(&thread));
    // Only a decrease of the nice value needs privileges.
    if (error != UV_EACCES || -2 * level >= initial_nice_value)
      assert_ok(error);
    assert_int_equal(observed_nice_value, error == 0 ? -2 * level : initial_nice_value);
    assert_int_equal(observed_priority, observed_nice_value);
  }
  assert_int_equal(getpriority(PRIO_PROCESS, 0), initial_nice_value);
  uv_barrier_destroy(&barrier);
}

static void wait_at_barrier(void* unused) {
  uv_barrier_wait(&barrier);
}

static void real_time_priority_maps_to_policy_range(void** state) {
  uv_thread_t thread;
  assert_ok(uv_barrier_init(&barrier, 2));
  assert_ok(uv_thread_create(&thread, wait_at_barrier, NULL));
  bool is_denied =
      pthread_setschedparam(thread, SCHED_RR, &(struct sched_param){.sched_priority = 1}) != 0;
  for (int level = UV_THREAD_PRIORITY_LOWEST; level <= UV_THREAD_PRIORITY_HIGHEST; level++) {
    int priority = 0;
    if (!is_denied)
      is_denied = uv_thread_setpriority(thread, level) == UV_EPERM;
    assert_ok(uv_thread_getpriority(thread, &priority));
    log_event("%d", priority);
  }
  uv_barrier_wait(&barrier);
  assert_ok(uv_thread_join(&thread));
  uv_barrier_destroy(&barrier);
  skip_if(is_denied, "real-time scheduling is not permitted");
  assert_event_log("1 25 50 74 99");
}

static int pin_to_one_cpu(void) {
  static char mask[1 << 14];
  uv_thread_t self = uv_thread_self();
  if (uv_thread_setaffinity(&self, mask, NULL, sizeof mask) != UV_EINVAL ||
      uv_thread_setaffinity(&self, mask, NULL, SIZE_MAX) != UV_EINVAL ||
      uv_thread_getaffinity(&self, mask, SIZE_MAX) != UV_EINVAL)
    return 1;
  mask[uv_thread_getcpu()] = 'y';
  if (uv_thread_setaffinity(&self, mask, NULL, sizeof mask) != 0)
    return 2;
  return uv_available_parallelism() == 1 ? 0 : 3;
}

static void parallelism_follows_affinity(void** state) {
  assert_passes_in_child(pin_to_one_cpu);
}

static void process_title_sets_thread_name(void** state) {
  static char program[] = "a program with a very long name";
  char name[32];
  uv_thread_t self = uv_thread_self();
  uv_setup_args(1, (char*[]){program, NULL});
  assert_ok(uv_set_process_title("a title of twenty bytes or more"));
  assert_ok(uv_thread_getname(&self, name, sizeof name));
  assert_string_equal(name, "a title of twen");
  assert_contents("/proc/thread-self/comm", "a title of twen\n");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(priority_of_another_thread_is_its_nice_value),
      TEST(real_time_priority_maps_to_policy_range),
      TEST(parallelism_follows_affinity),
      TEST(process_title_sets_thread_name),
  };
  return RUN_TESTS(tests, argc, argv);
}
