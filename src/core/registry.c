// The list of open loops. Its lock is held across fork, so the child inherits a consistent list.
#include "core/registry.h"

#include "os/thread.h"
#include "system/once.h"

size_t gy_close_epoch;

static struct {
  gy_once_t once;
  uv_mutex_t lock;
  gy_link_t loops;
} registry;

static void lock_registry(void) {
  uv_mutex_lock(&registry.lock);
}

static void unlock_registry(void) {
  uv_mutex_unlock(&registry.lock);
}

static int init_registry(void) {
  list_init(&registry.loops);
  int error = uv_mutex_init(&registry.lock);
  if (error == 0 &&
      (error = gy_os_register_fork_handlers(lock_registry, unlock_registry, unlock_registry)) < 0)
    uv_mutex_destroy(&registry.lock);
  return error;
}

int gy_register_loop(gy_core_t* core) {
  int error = gy_run_once(&registry.once, init_registry);
  if (error < 0)
    return error;
  lock_registry();
  core->open_epoch = ATOMIC_LOAD_RELAXED(&gy_close_epoch);
  list_append(&registry.loops, &core->registry_link);
  unlock_registry();
  return 0;
}

void gy_unregister_loop(gy_core_t* core) {
  lock_registry();
  list_remove(&core->registry_link);
  if (core->run_exit != NULL)
    ATOMIC_STORE_RELAXED(&gy_close_epoch, gy_close_epoch + 1);
  unlock_registry();
}

bool gy_is_loop_registered(const gy_core_t* core, size_t epoch) {
  bool is_registered = false;
  lock_registry();
  LIST_FOR_EACH (link, &registry.loops) {
    // A new loop at the address of a closed one has a later `open_epoch`.
    const gy_core_t* candidate = CONTAINER_OF(link, gy_core_t, registry_link);
    is_registered |= candidate == core && candidate->open_epoch <= epoch;
  }
  unlock_registry();
  return is_registered;
}
