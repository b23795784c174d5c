// Intrusive, circular, doubly linked lists. The head is a link too, and an unlinked link points to
// itself. Not thread-safe.
#ifndef GY_BASE_LIST_H
#define GY_BASE_LIST_H

#include "base/base.h"
#include "uv/private.h"

// The body must not remove `link`. To run callbacks, use list_take_all and then list_pop.
#define LIST_FOR_EACH(link, list) \
  for (gy_link_t * (link) = (list)->next; (link) != (list); (link) = (link)->next)

static inline void list_init(gy_link_t* list) {
  list->next = list;
  list->previous = list;
}

static inline bool list_is_empty(const gy_link_t* list) {
  return list->next == list;
}

static inline bool list_is_linked(const gy_link_t* link) {
  return link->next != link;
}

// Inserts `link` at the end. If `list` is a member rather than a head, inserts `link` before it.
static inline void list_append(gy_link_t* list, gy_link_t* link) {
  gy_link_t* last = list->previous;
  link->next = list;
  link->previous = last;
  last->next = link;
  list->previous = link;
}

static inline void list_prepend(gy_link_t* list, gy_link_t* link) {
  list_append(list->next, link);
}

// Does nothing if `link` is unlinked.
static inline void list_remove(gy_link_t* link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  list_init(link);
}

// Removes and returns the first member, or NULL.
static inline gy_link_t* list_pop(gy_link_t* list) {
  gy_link_t* first = list->next;
  if (first == list)
    return NULL;
  list->next = first->next;
  first->next->previous = list;
  list_init(first);
  return first;
}

// Moves every member of `from` to the end of `list`.
static inline void list_append_all(gy_link_t* list, gy_link_t* from) {
  if (list_is_empty(from))
    return;
  from->next->previous = list->previous;
  list->previous->next = from->next;
  from->previous->next = list;
  list->previous = from->previous;
  list_init(from);
}

// Initializes `list`, and moves every member of `from` to it.
static inline void list_take_all(gy_link_t* list, gy_link_t* from) {
  list_init(list);
  list_append_all(list, from);
}

#endif
