// The Lua function readFile(path), which returns the file's contents, or nil and an error name.
// Loop thread only.
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { READ_SIZE = 64 * 1024 };

typedef struct {
  uv_fs_t request;
  uv_file file;
  int error;
  char* bytes;
  size_t size;
  size_t capacity;
} file_reader_t;

static ssize_t finish_fs_request(uv_fs_t* request) {
  ssize_t result = request->result;
  uv_fs_req_cleanup(request);
  return result;
}

static void finish_read(file_reader_t* reader) {
  if (reader->error < 0)
    push_error(main_state, reader->error);
  else
    lua_pushlstring(main_state, reader->bytes, reader->size);
  wake_coroutine(reader, reader->error < 0 ? 2 : 1);
  free(reader->bytes);
  free(reader);
}

static void on_closed(uv_fs_t* request) {
  finish_fs_request(request);
  finish_read((file_reader_t*)request);
}

static void close_file(file_reader_t* reader, int error) {
  reader->error = error;
  if (uv_fs_close(uv_default_loop(), &reader->request, reader->file, on_closed) < 0)
    finish_read(reader);
}

static void on_read(uv_fs_t* request);

static void read_next_block(file_reader_t* reader) {
  if (reader->capacity - reader->size < READ_SIZE) {
    reader->capacity = 2 * reader->capacity + READ_SIZE;
    char* new_bytes = realloc(reader->bytes, reader->capacity);
    if (new_bytes == NULL) {
      close_file(reader, UV_ENOMEM);
      return;
    }
    reader->bytes = new_bytes;
  }
  uv_buf_t buffer = uv_buf_init(reader->bytes + reader->size, READ_SIZE);
  int error =
      uv_fs_read(uv_default_loop(), &reader->request, reader->file, &buffer, 1, -1, on_read);
  if (error < 0)
    close_file(reader, error);
}

static void on_read(uv_fs_t* request) {
  file_reader_t* reader = (file_reader_t*)request;
  ssize_t read_size = finish_fs_request(request);
  if (read_size <= 0) {
    close_file(reader, (int)read_size);
    return;
  }
  reader->size += (size_t)read_size;
  read_next_block(reader);
}

static void on_opened(uv_fs_t* request) {
  file_reader_t* reader = (file_reader_t*)request;
  reader->file = (uv_file)finish_fs_request(request);
  if (reader->file >= 0) {
    read_next_block(reader);
    return;
  }
  reader->error = reader->file;
  finish_read(reader);
}

static int read_file(lua_State* lua) {
  size_t length = 0;
  const char* path = luaL_checklstring(lua, 1, &length);
  luaL_argcheck(lua, strlen(path) == length, 1, "path contains a NUL byte");
  check_can_suspend(lua);
  file_reader_t* reader = calloc(1, sizeof *reader);
  if (reader == NULL)
    return push_error(lua, UV_ENOMEM);
  int error = uv_fs_open(uv_default_loop(), &reader->request, path, UV_FS_O_RDONLY, 0, on_opened);
  if (error == 0) {
    gyre_request_set_label((uv_req_t*)&reader->request, push_label(lua, "readFile"));
    return suspend_coroutine(lua, reader);
  }
  free(reader);
  return push_error(lua, error);
}

void register_file_functions(lua_State* lua) {
  lua_register(lua, "readFile", read_file);
}
