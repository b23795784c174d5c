// The public uv_fs_* functions, each of which collects its arguments and calls gy_fs_submit, and
// the accessors of uv_fs_t. A synchronous request may be used on any one thread; an asynchronous
// request, only on its loop's thread.
#include "fs/fs.h"

int uv_fs_open(uv_loop_t* loop, uv_fs_t* request, const char* path, int flags, int mode,
               uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .flags = flags, .parameters.mode = mode};
  return gy_fs_submit(loop, request, UV_FS_OPEN, &arguments, callback);
}

int uv_fs_close(uv_loop_t* loop, uv_fs_t* request, uv_file file, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file};
  return gy_fs_submit(loop, request, UV_FS_CLOSE, &arguments, callback);
}

int uv_fs_read(uv_loop_t* loop, uv_fs_t* request, uv_file file, const uv_buf_t bufs[],
               unsigned int buf_count, int64_t offset, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {
      .file = file, .bufs = bufs, .buf_count = buf_count, .parameters.range.offset = offset};
  return gy_fs_submit(loop, request, UV_FS_READ, &arguments, callback);
}

int uv_fs_write(uv_loop_t* loop, uv_fs_t* request, uv_file file, const uv_buf_t bufs[],
                unsigned int buf_count, int64_t offset, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {
      .file = file, .bufs = bufs, .buf_count = buf_count, .parameters.range.offset = offset};
  return gy_fs_submit(loop, request, UV_FS_WRITE, &arguments, callback);
}

int uv_fs_sendfile(uv_loop_t* loop, uv_fs_t* request, uv_file destination, uv_file source,
                   int64_t offset, size_t length, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {
      .file = destination, .source = source, .parameters.range = {offset, length}};
  return gy_fs_submit(loop, request, UV_FS_SENDFILE, &arguments, callback);
}

int uv_fs_copyfile(uv_loop_t* loop, uv_fs_t* request, const char* path, const char* new_path,
                   int flags, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .new_path = new_path, .flags = flags};
  return gy_fs_submit(loop, request, UV_FS_COPYFILE, &arguments, callback);
}

int uv_fs_fsync(uv_loop_t* loop, uv_fs_t* request, uv_file file, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file};
  return gy_fs_submit(loop, request, UV_FS_FSYNC, &arguments, callback);
}

int uv_fs_fdatasync(uv_loop_t* loop, uv_fs_t* request, uv_file file, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file};
  return gy_fs_submit(loop, request, UV_FS_FDATASYNC, &arguments, callback);
}

int uv_fs_ftruncate(uv_loop_t* loop, uv_fs_t* request, uv_file file, int64_t size,
                    uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file, .parameters.range.offset = size};
  return gy_fs_submit(loop, request, UV_FS_FTRUNCATE, &arguments, callback);
}

int uv_fs_stat(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_STAT, &arguments, callback);
}

int uv_fs_lstat(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_LSTAT, &arguments, callback);
}

int uv_fs_fstat(uv_loop_t* loop, uv_fs_t* request, uv_file file, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file};
  return gy_fs_submit(loop, request, UV_FS_FSTAT, &arguments, callback);
}

int uv_fs_statfs(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_STATFS, &arguments, callback);
}

int uv_fs_access(uv_loop_t* loop, uv_fs_t* request, const char* path, int mode, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .parameters.mode = mode};
  return gy_fs_submit(loop, request, UV_FS_ACCESS, &arguments, callback);
}

int uv_fs_chmod(uv_loop_t* loop, uv_fs_t* request, const char* path, int mode, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .parameters.mode = mode};
  return gy_fs_submit(loop, request, UV_FS_CHMOD, &arguments, callback);
}

int uv_fs_fchmod(uv_loop_t* loop, uv_fs_t* request, uv_file file, int mode, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file, .parameters.mode = mode};
  return gy_fs_submit(loop, request, UV_FS_FCHMOD, &arguments, callback);
}

int uv_fs_chown(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_uid_t user, uv_gid_t group,
                uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .parameters.owner = {user, group}};
  return gy_fs_submit(loop, request, UV_FS_CHOWN, &arguments, callback);
}

int uv_fs_lchown(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_uid_t user, uv_gid_t group,
                 uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .parameters.owner = {user, group}};
  return gy_fs_submit(loop, request, UV_FS_LCHOWN, &arguments, callback);
}

int uv_fs_fchown(uv_loop_t* loop, uv_fs_t* request, uv_file file, uv_uid_t user, uv_gid_t group,
                 uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file, .parameters.owner = {user, group}};
  return gy_fs_submit(loop, request, UV_FS_FCHOWN, &arguments, callback);
}

int uv_fs_utime(uv_loop_t* loop, uv_fs_t* request, const char* path, double access_time,
                double modification_time, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path,
                                 .parameters.times = {access_time, modification_time}};
  return gy_fs_submit(loop, request, UV_FS_UTIME, &arguments, callback);
}

int uv_fs_lutime(uv_loop_t* loop, uv_fs_t* request, const char* path, double access_time,
                 double modification_time, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path,
                                 .parameters.times = {access_time, modification_time}};
  return gy_fs_submit(loop, request, UV_FS_LUTIME, &arguments, callback);
}

int uv_fs_futime(uv_loop_t* loop, uv_fs_t* request, uv_file file, double access_time,
                 double modification_time, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.file = file,
                                 .parameters.times = {access_time, modification_time}};
  return gy_fs_submit(loop, request, UV_FS_FUTIME, &arguments, callback);
}

int uv_fs_rename(uv_loop_t* loop, uv_fs_t* request, const char* path, const char* new_path,
                 uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .new_path = new_path};
  return gy_fs_submit(loop, request, UV_FS_RENAME, &arguments, callback);
}

int uv_fs_unlink(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_UNLINK, &arguments, callback);
}

int uv_fs_link(uv_loop_t* loop, uv_fs_t* request, const char* path, const char* new_path,
               uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .new_path = new_path};
  return gy_fs_submit(loop, request, UV_FS_LINK, &arguments, callback);
}

int uv_fs_symlink(uv_loop_t* loop, uv_fs_t* request, const char* path, const char* new_path,
                  int flags, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .new_path = new_path, .flags = flags};
  return gy_fs_submit(loop, request, UV_FS_SYMLINK, &arguments, callback);
}

int uv_fs_readlink(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_READLINK, &arguments, callback);
}

int uv_fs_realpath(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_REALPATH, &arguments, callback);
}

int uv_fs_mkdir(uv_loop_t* loop, uv_fs_t* request, const char* path, int mode, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .parameters.mode = mode};
  return gy_fs_submit(loop, request, UV_FS_MKDIR, &arguments, callback);
}

int uv_fs_rmdir(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_RMDIR, &arguments, callback);
}

int uv_fs_mkdtemp(uv_loop_t* loop, uv_fs_t* request, const char* pattern, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = pattern};
  return gy_fs_submit(loop, request, UV_FS_MKDTEMP, &arguments, callback);
}

int uv_fs_mkstemp(uv_loop_t* loop, uv_fs_t* request, const char* pattern, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = pattern};
  return gy_fs_submit(loop, request, UV_FS_MKSTEMP, &arguments, callback);
}

int uv_fs_scandir(uv_loop_t* loop, uv_fs_t* request, const char* path, int flags,
                  uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path, .flags = flags};
  return gy_fs_submit(loop, request, UV_FS_SCANDIR, &arguments, callback);
}

int uv_fs_opendir(uv_loop_t* loop, uv_fs_t* request, const char* path, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.path = path};
  return gy_fs_submit(loop, request, UV_FS_OPENDIR, &arguments, callback);
}

int uv_fs_readdir(uv_loop_t* loop, uv_fs_t* request, uv_dir_t* directory, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.directory = directory};
  return gy_fs_submit(loop, request, UV_FS_READDIR, &arguments, callback);
}

int uv_fs_closedir(uv_loop_t* loop, uv_fs_t* request, uv_dir_t* directory, uv_fs_cb callback) {
  gy_fs_arguments_t arguments = {.directory = directory};
  return gy_fs_submit(loop, request, UV_FS_CLOSEDIR, &arguments, callback);
}

uv_fs_type uv_fs_get_type(const uv_fs_t* request) {
  return request->fs_type;
}

ssize_t uv_fs_get_result(const uv_fs_t* request) {
  return request->result;
}

void* uv_fs_get_ptr(const uv_fs_t* request) {
  return request->ptr;
}

const char* uv_fs_get_path(const uv_fs_t* request) {
  return request->path;
}

uv_stat_t* uv_fs_get_statbuf(uv_fs_t* request) {
  return &request->statbuf;
}
