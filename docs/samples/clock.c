/* Measures a sleep with the monotonic clock, and reads the wall clock. */
#include <inttypes.h>
#include <uv.h>

int main(void) {
  uint64_t start_ns = uv_hrtime();
  uv_sleep(10);
  printf("slept for %" PRIu64 " ns\n", uv_hrtime() - start_ns);

  uv_timespec64_t now;
  if (uv_clock_gettime(UV_CLOCK_REALTIME, &now) < 0)
    return 1;
  printf("%" PRId64 " s since the Unix epoch\n", now.tv_sec);
  return 0;
}
