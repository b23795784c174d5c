// The order in which waiting jobs start: by priority, then oldest first. Under the pool's lock.
#include "pool/job_queue.h"

void gy_job_queue_init(gy_job_queue_t* queue) {
  *queue = (gy_job_queue_t){.max_startable_time = UINT64_MAX};
  for (int i = 0; i < JOB_CLASS_COUNT; i++)
    list_init(&queue->lists[i]);
}

static void insert_job(gy_job_queue_t* queue, gy_job_t* job, gy_link_t* successor) {
  gy_job_class_t job_class = job_get_type(job)->job_class;
  list_append(successor, &job->message.link);
  job_get_request(job)->status = JOB_IS_LISTED;
  queue->list_lengths[job_class]++;
  queue->listed_classes |= CLASS_BIT(job_class);
}

void gy_job_queue_remove(gy_job_queue_t* queue, gy_job_t* job) {
  gy_job_class_t job_class = job_get_type(job)->job_class;
  list_remove(&job->message.link);
  job_get_request(job)->status = 0;
  if (--queue->list_lengths[job_class] == 0)
    queue->listed_classes &= ~CLASS_BIT(job_class);
}

void gy_job_queue_recall_batch(gy_job_queue_t* queue) {
  uint64_t tail = queue->batch.tail;
  for (uint64_t head = ATOMIC_EXCHANGE(&queue->batch.head, tail); tail > head;) {
    gy_job_t* job = queue->batch.jobs[--tail % BATCH_CAPACITY];
    insert_job(queue, job, queue->lists[job_get_type(job)->job_class].next);
  }
}

void gy_job_queue_add(gy_job_queue_t* queue, gy_job_t* job) {
  gy_job_class_t job_class = job_get_type(job)->job_class;
  if (queue->outranking_classes & CLASS_BIT(job_class))
    gy_job_queue_recall_batch(queue);
  if (job->enqueue_time <= queue->last_enqueue_time)
    job->enqueue_time = queue->last_enqueue_time + 1;
  queue->last_enqueue_time = job->enqueue_time;
  queue->enqueued_classes |= CLASS_BIT(job_class);
  insert_job(queue, job, &queue->lists[job_class]);
}

void gy_job_queue_add_oldest(gy_job_queue_t* queue, gy_job_t* job) {
  gy_job_queue_recall_batch(queue);
  job->enqueue_time = 0;
  insert_job(queue, job, queue->lists[job_get_type(job)->job_class].next);
}

void gy_job_queue_start(gy_job_queue_t* queue, gy_job_t* job) {
  gy_job_queue_remove(queue, job);
  queue->running_lookup_count += job_get_type(job)->job_class == JOB_CLASS_LOOKUP;
}

static uint64_t count_lookup_slots(const gy_job_queue_t* queue) {
  return subtract_saturating(queue->max_lookup_count, queue->running_lookup_count);
}

gy_job_t* gy_job_queue_find_oldest(const gy_job_queue_t* queue, unsigned classes) {
  if (count_lookup_slots(queue) == 0)
    classes &= ~CLASS_BIT(JOB_CLASS_LOOKUP);
  gy_job_t* oldest = NULL;
  for (classes &= queue->listed_classes; classes != 0; classes &= classes - 1) {
    gy_job_t* job = job_from_link(queue->lists[find_lowest_bit(classes)].next);
    if (oldest == NULL || job->enqueue_time < oldest->enqueue_time)
      oldest = job;
  }
  return oldest != NULL && oldest->enqueue_time <= queue->max_startable_time ? oldest : NULL;
}

size_t gy_job_queue_count_startable(gy_job_queue_t* queue, unsigned classes) {
  uint64_t count =
      queue->batch_classes & classes ? queue->batch.tail - ATOMIC_LOAD(&queue->batch.head) : 0;
  for (classes &= queue->listed_classes; classes != 0; classes &= classes - 1) {
    size_t length = queue->list_lengths[find_lowest_bit(classes)];
    count += find_lowest_bit(classes) == JOB_CLASS_LOOKUP
                 ? min_u64(length, count_lookup_slots(queue))
                 : length;
  }
  return (size_t)count;
}

static gy_job_t* select_next_job(const gy_job_queue_t* queue) {
  const unsigned high = CLASS_BIT(JOB_CLASS_HIGH);
  const unsigned low = CLASS_BIT(JOB_CLASS_LOW);
  gy_job_t* job = gy_job_queue_find_oldest(queue, high);
  if (job == NULL)
    job = gy_job_queue_find_oldest(queue, ~(high | low));
  return job != NULL ? job : gy_job_queue_find_oldest(queue, low);
}

// The batch ends before a lookup, whose start must be counted under the lock.
static void refill_batch(gy_job_queue_t* queue) {
  uint64_t tail = queue->batch.tail;
  unsigned classes = 0;
  for (unsigned count = 0; count < queue->max_batch_size; count++) {
    gy_job_t* job = select_next_job(queue);
    if (job == NULL || job_get_type(job)->job_class == JOB_CLASS_LOOKUP)
      break;
    gy_job_queue_remove(queue, job);
    classes |= CLASS_BIT(job_get_type(job)->job_class);
    ATOMIC_STORE_RELAXED(&queue->batch.jobs[tail++ % BATCH_CAPACITY], job);
  }
  queue->batch_classes = classes;
  if (classes & CLASS_BIT(JOB_CLASS_LOW))
    queue->outranking_classes = CLASS_BIT(JOB_CLASS_LOW) - 1;
  else
    queue->outranking_classes = classes > CLASS_BIT(JOB_CLASS_HIGH) ? CLASS_BIT(JOB_CLASS_HIGH) : 0;
  ATOMIC_STORE(&queue->batch.tail, tail);
}

gy_job_t* gy_job_queue_take(gy_job_queue_t* queue) {
  gy_job_t* job = job_queue_claim(queue);
  if (job != NULL)
    return job;
  queue->outranking_classes &= CLASS_BIT(JOB_CLASS_HIGH);  // The batch has no low job now.
  if (queue->listed_classes == 0 || (job = select_next_job(queue)) == NULL)
    return NULL;
  gy_job_queue_start(queue, job);
  if (queue->listed_classes != 0)
    refill_batch(queue);
  return job;
}
