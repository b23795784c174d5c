// Listing a loop's handles, for debugging. Loop thread only.
#include "core/handle.h"

static void print_handles(uv_loop_t* loop, FILE* stream, bool is_active_only) {
  if (loop == NULL)
    loop = uv_default_loop();
  if (!gy_loop_is_open(loop))
    return;
  LIST_FOR_EACH (link, &loop->core->handles) {
    const uv_handle_t* handle = CONTAINER_OF(link, uv_handle_t, loop_link);
    if (is_active_only && !uv_is_active(handle))
      continue;
    // The third flag would mark an internal handle, and those are not in the list.
    (void)fprintf(stream != NULL ? stream : stderr, "[%c%c-] %-8s %p\n",
                  uv_has_ref(handle) ? 'R' : '-', uv_is_active(handle) ? 'A' : '-',
                  uv_handle_type_name(handle->type), (const void*)handle);
  }
}

void uv_print_all_handles(uv_loop_t* loop, FILE* stream) {
  print_handles(loop, stream, false);
}

void uv_print_active_handles(uv_loop_t* loop, FILE* stream) {
  print_handles(loop, stream, true);
}
