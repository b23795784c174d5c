// Exercises every hand-off between threads that the library makes, and checks that none is lost or
// duplicated.
//
// The data is non-atomic, so ThreadSanitizer reports a hand-off that fails to order it. No loop has
// a timer that could mask a lost wake-up, so that causes a stall, which the main thread detects.
#include <inttypes.h>
#include <sched.h>

#include "stress.h"

enum { STALL_TIMEOUT_SECONDS = 60, MAX_IN_FLIGHT_COUNT = 512, HAND_OFFS_PER_ROUND = 50000 };

static struct {
  uint64_t hand_off_count;
  unsigned cpu_count;
  unsigned worker_count;
  unsigned loop_count;
  unsigned mock_cpu_count;  // 0 leaves uv_available_parallelism unchanged.
} options;

static uint64_t hand_off_count;  // Atomic and relaxed.
static bool was_mock_called;     // Atomic and relaxed.
static bool is_finished;         // Atomic.

loop_thread_t loop_threads[MAX_LOOP_COUNT];

unsigned __real_uv_available_parallelism(void);
unsigned __wrap_uv_available_parallelism(void);

// Mocking sched_getaffinity would not be enough: a cgroup's quota also limits the result.
unsigned __wrap_uv_available_parallelism(void) {
  ATOMIC_STORE_RELAXED(&was_mock_called, true);
  return options.mock_cpu_count > 0 ? options.mock_cpu_count : __real_uv_available_parallelism();
}

void count_hand_off(void) {
  __atomic_fetch_add(&hand_off_count, 1, __ATOMIC_RELAXED);
}

void delay_randomly(uint64_t random_value) {
  if (random_value % 256 != 0)
    return;
  uint64_t deadline_ns = uv_hrtime() + (random_value >> 8) % (120 * NS_PER_US);
  while (uv_hrtime() < deadline_ns)
    cpu_relax();
}

void init_loops(unsigned loop_count, prng_t* generator) {
  for (loop_thread_t* thread = loop_threads; thread < loop_threads + loop_count; thread++) {
    REQUIRE(uv_loop_init(&thread->loop) == 0);
    thread->loop.data = thread;
    thread->generator = prng_create(prng_next_u64(generator));
  }
}

static void run_loop(void* loop) {
  REQUIRE(uv_run(loop, UV_RUN_DEFAULT) == 0);
  REQUIRE(uv_loop_close(loop) == 0);
}

void run_loops(unsigned loop_count) {
  for (unsigned i = 0; i < loop_count; i++)
    REQUIRE(uv_thread_create(&loop_threads[i].thread, run_loop, &loop_threads[i].loop) == 0);
  for (unsigned i = 0; i < loop_count; i++)
    REQUIRE(uv_thread_join(&loop_threads[i].thread) == 0);
}

// Returns `max_count` half of the time, and otherwise any number from `min_count` to `max_count`.
static unsigned choose_loop_count(unsigned min_count, unsigned max_count, prng_t* generator) {
  if (prng_next_below(generator, 2) == 0)
    return max_count;
  return min_count + (unsigned)prng_next_below(generator, max_count - min_count + 1);
}

static void run_rounds(void* unused) {
  prng_t generator = prng_create(1);
  while (ATOMIC_LOAD_RELAXED(&hand_off_count) < options.hand_off_count) {
    // With one in flight, each hand-off's receiver is already waiting. With many, it rarely is.
    for (unsigned in_flight_count = 1; in_flight_count <= MAX_IN_FLIGHT_COUNT;
         in_flight_count *= 8) {
      uint64_t count = HAND_OFFS_PER_ROUND / (in_flight_count == 1 ? 32U : 6U);
      unsigned loop_count = choose_loop_count(2, options.loop_count, &generator);
      pass_tokens(count / 2, in_flight_count, loop_count, &generator);
      loop_count =
          choose_loop_count(1, (unsigned)min_u64(in_flight_count, options.loop_count), &generator);
      run_requests(count, in_flight_count, loop_count, &generator);
    }
    coalesce_sends(&generator);
    close_loops_immediately(100);
    post_while_closing(10, &generator);
    post_shared_task(&generator);
    run_serial_jobs(2000, choose_loop_count(1, options.loop_count, &generator), &generator);
    starve_requests(&generator);
    run_simulated_loops(&generator);
    // Stops the default pool, which the next round starts again.
    if (prng_next_below(&generator, 2) == 0)
      uv_library_shutdown();
  }
  ATOMIC_STORE(&is_finished, true);
}

// Restricts the process to at most `max_count` CPUs, and returns how many it has.
static int limit_cpus(unsigned max_count) {
  cpu_set_t cpus;
  REQUIRE(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
  for (size_t cpu = CPU_SETSIZE; (unsigned)CPU_COUNT(&cpus) > max_count;) {
    cpu--;
    CPU_CLR(cpu, &cpus);
  }
  REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
  return CPU_COUNT(&cpus);
}

static bool parse_options(int argc, char** argv) {
  if (argc != 5 && argc != 6)
    return false;
  options.hand_off_count = strtoull(argv[1], NULL, 10);
  options.cpu_count = (unsigned)strtoul(argv[2], NULL, 10);
  options.worker_count = (unsigned)strtoul(argv[3], NULL, 10);
  options.loop_count = (unsigned)strtoul(argv[4], NULL, 10);
  options.mock_cpu_count = argc == 6 ? (unsigned)strtoul(argv[5], NULL, 10) : 0;
  return options.hand_off_count > 0 && options.cpu_count > 0 && options.worker_count >= 2 &&
         options.worker_count <= MAX_WORKER_COUNT && options.loop_count >= 2 &&
         options.loop_count <= MAX_LOOP_COUNT;
}

static void monitor_progress(void) {
  uint64_t previous_count = 0;
  for (uint64_t last_progress_ns = uv_hrtime(); !ATOMIC_LOAD(&is_finished); uv_sleep(100)) {
    uint64_t count = ATOMIC_LOAD_RELAXED(&hand_off_count);
    if (count != previous_count)
      last_progress_ns = uv_hrtime();
    previous_count = count;
    REQUIRE(uv_hrtime() - last_progress_ns < STALL_TIMEOUT_SECONDS * NS_PER_SECOND &&
            "stall: hand_off_count must increase within the timeout");
  }
}

int main(int argc, char** argv) {
  if (!parse_options(argc, argv)) {
    (void)fprintf(stderr,
                  "usage: stress HAND_OFFS CPUS WORKERS LOOPS [MOCK_CPUS]\n"
                  "WORKERS is from 2 to %d, and LOOPS from 2 to %d\n",
                  MAX_WORKER_COUNT, MAX_LOOP_COUNT);
    return 2;
  }
  int cpu_count = limit_cpus(options.cpu_count);
  REQUIRE(uv_os_setenv("UV_THREADPOOL_SIZE", argv[3]) == 0);
  set_up_requests(options.worker_count);
  uv_thread_t driver;
  REQUIRE(uv_thread_create(&driver, run_rounds, NULL) == 0);
  monitor_progress();
  REQUIRE(uv_thread_join(&driver) == 0);
  tear_down_requests();
  REQUIRE(was_mock_called);
  printf("%" PRIu64 " hand-offs, none lost or duplicated: %u workers, %u loops, %d CPU%s",
         hand_off_count, options.worker_count, options.loop_count, cpu_count,
         cpu_count == 1 ? "" : "s");
  if (options.mock_cpu_count > 0)
    printf(" reported as %u", options.mock_cpu_count);
  printf("\n");
  return 0;
}
