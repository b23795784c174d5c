/* Increments a counter from two threads under a mutex. */
#include <uv.h>

static uv_mutex_t mutex;
static int counter;

static void increment_counter(void* argument) {
  for (int i = 0; i < 1000; i++) {
    uv_mutex_lock(&mutex);
    counter++;
    uv_mutex_unlock(&mutex);
  }
}

int main(void) {
  uv_thread_t thread;
  if (uv_mutex_init(&mutex) < 0 || uv_thread_create(&thread, increment_counter, NULL) < 0)
    return 1;
  increment_counter(NULL);
  if (uv_thread_join(&thread) < 0)
    return 1;
  uv_mutex_destroy(&mutex);
  printf("counter: %d\n", counter);
  return counter == 2000 ? 0 : 1;
}
