// A lock-free queue with many producers, signal handlers included, and one consumer at a time.
//
// The consumer may mark an empty queue as parked. The next push clears that state and returns true,
// which makes "publish the item, then test whether the consumer sleeps" one atomic operation.
#ifndef GY_BASE_MPSC_QUEUE_H
#define GY_BASE_MPSC_QUEUE_H

#include "base/atomic.h"
#include "base/list.h"

typedef struct {
  gy_link_t* newest;  // Chained by `next`; NULL if empty; the queue's own address if parked.
} gy_mpsc_queue_t;

static inline void mpsc_init(gy_mpsc_queue_t* queue) {
  queue->newest = NULL;
}

static inline gy_link_t* mpsc_get_parked_sentinel(gy_mpsc_queue_t* queue) {
  return (gy_link_t*)(void*)queue;
}

// The items that one producer pushed last. Draining would take a cache miss at each item, so an
// item's unused `previous` points to the item 8 pushes earlier, which the consumer prefetches.
typedef struct {
  gy_link_t* recent[8];
  size_t count;
} gy_prefetch_ring_t;

static inline void mpsc_set_prefetch_hint(gy_prefetch_ring_t* ring, gy_link_t* link) {
  gy_link_t** oldest = &ring->recent[ring->count++ % COUNT_OF(ring->recent)];
  link->previous = *oldest;
  *oldest = link;
}

// Returns true if `queue` was parked. Accesses neither argument once the item is visible.
static inline bool mpsc_push(gy_mpsc_queue_t* queue, gy_link_t* link) {
  gy_link_t* newest = NULL;  // A guess: loading it first would fetch the cache line twice.
  do {
    link->next = newest == mpsc_get_parked_sentinel(queue) ? NULL : newest;
  } while (!ATOMIC_COMPARE_EXCHANGE(&queue->newest, &newest, link));
  return newest == mpsc_get_parked_sentinel(queue);
}

static inline bool mpsc_has_items(gy_mpsc_queue_t* queue) {
  gy_link_t* newest = ATOMIC_LOAD(&queue->newest);
  return newest != NULL && newest != mpsc_get_parked_sentinel(queue);
}

// Moves every item to the end of `list`, oldest first.
static inline void mpsc_drain(gy_mpsc_queue_t* queue, gy_link_t* list) {
  if (!mpsc_has_items(queue))
    return;
  gy_link_t* successor = list;
  for (gy_link_t* link = ATOMIC_EXCHANGE(&queue->newest, NULL); link != NULL;) {
    gy_link_t* older = link->next;
    if (older != NULL)
      prefetch_item(link->previous);
    list_append(successor, link);
    successor = link;
    link = older;
  }
}

// Returns false, and changes nothing, if `queue` has items.
static inline bool mpsc_park(gy_mpsc_queue_t* queue) {
  gy_link_t* expected = NULL;
  return ATOMIC_COMPARE_EXCHANGE(&queue->newest, &expected, mpsc_get_parked_sentinel(queue)) ||
         expected == mpsc_get_parked_sentinel(queue);
}

// Returns false if a push has unparked the queue already.
static inline bool mpsc_unpark(gy_mpsc_queue_t* queue) {
  gy_link_t* expected = mpsc_get_parked_sentinel(queue);
  return ATOMIC_COMPARE_EXCHANGE(&queue->newest, &expected, NULL);
}

#endif
