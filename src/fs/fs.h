// Declarations shared by the portable file system code. Each function runs on the thread that owns
// its request or handle.
#ifndef GY_FS_FS_H
#define GY_FS_FS_H

#include "uv.h"

// The caller's arguments for any operation. Members that the operation does not use are zero.
typedef struct {
  const char* path;
  const char* new_path;
  const uv_buf_t* bufs;
  uv_dir_t* directory;
  uv_file file;
  uv_file source;
  int flags;
  unsigned buf_count;
  gy_fs_parameters_t parameters;
} gy_fs_arguments_t;

// Validates `arguments`, then runs the operation synchronously if `callback` is NULL, and otherwise
// submits it to the thread pool. Returns the result of the uv_fs_* function.
int gy_fs_submit(uv_loop_t* loop, uv_fs_t* request, uv_fs_type type,
                 const gy_fs_arguments_t* arguments, uv_fs_cb callback);

// Returns the callback of `handle`, which must be active.
uv_fs_poll_cb gy_fs_poll_get_callback(const uv_fs_poll_t* handle);

// Returns the name of the operation `type`, such as "open".
const char* gy_fs_get_operation_name(uv_fs_type type);

// Directory operations. Each is a gy_fs_operation_t, as defined in os/fs.h.
ssize_t gy_fs_scandir(uv_fs_t* request);
ssize_t gy_fs_opendir(uv_fs_t* request);
ssize_t gy_fs_readdir(uv_fs_t* request);
ssize_t gy_fs_closedir(uv_fs_t* request);

#endif
