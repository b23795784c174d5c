// Implements the file system test fixture of fs_fixture.h.

#include "support/fs_fixture.h"

#include "support/platform.h"

uv_fs_t fs;
uv_fs_cb fs_callback;

static int callback_count;

static void count_callback(uv_fs_t* request) {
  assert_ptr_equal(request, &fs);
  callback_count++;
}

int fs_setup_sync(void** state) {
  fs_callback = NULL;
  return harness_setup(state);
}

int fs_setup_async(void** state) {
  fs_callback = count_callback;
  return harness_setup(state);
}

int fs_teardown(void** state) {
  uv_fs_req_cleanup(&fs);
  return harness_teardown(state);
}

// Fills `fs` with garbage, because applications pass uninitialized requests.
uv_fs_t* fs_reset_request(void) {
  uv_fs_req_cleanup(&fs);
  memset(&fs, 0xA5, sizeof fs);
  fs.data = &callback_count;
  callback_count = 0;
  return &fs;
}

ssize_t fs_wait_for_result(int submit_result) {
  assert_int_equal(callback_count, 0);
  if (fs_callback != NULL && submit_result == 0) {
    RUN_UNTIL(callback_count > 0);
    assert_int_equal(callback_count, 1);
  } else {
    assert_status(fs.result, submit_result);
  }
  assert_int_equal(fs.type, UV_FS);
  assert_ptr_equal(fs.data, &callback_count);
  return fs.result;
}

static int check_and_clean_up(uv_fs_t* request, int result) {
  uv_fs_req_cleanup(request);
  if (result < 0)
    fail_msg("request with fs_type %d failed: %s", (int)request->fs_type, uv_err_name(result));
  return result;
}

uv_file open_file(const char* path, int flags) {
  uv_fs_t request;
  return check_and_clean_up(&request, uv_fs_open(NULL, &request, path, flags, 0600, NULL));
}

void close_file(uv_file file) {
  uv_fs_t request;
  check_and_clean_up(&request, uv_fs_close(NULL, &request, file, NULL));
}

void write_bytes(uv_file file, const char* bytes, size_t size) {
  uv_fs_t request;
  uv_buf_t buffer = uv_buf_init((char*)bytes, (unsigned)size);
  assert_int_equal(
      check_and_clean_up(&request, uv_fs_write(NULL, &request, file, &buffer, 1, -1, NULL)), size);
}

void create_directory(const char* path) {
  uv_fs_t request;
  check_and_clean_up(&request, uv_fs_mkdir(NULL, &request, path, 0700, NULL));
}

uv_stat_t lstat_path(const char* path) {
  uv_fs_t request;
  check_and_clean_up(&request, uv_fs_lstat(NULL, &request, path, NULL));
  return request.statbuf;
}

bool path_exists(const char* path) {
  uv_fs_t request;
  int error = uv_fs_lstat(NULL, &request, path, NULL);
  check_and_clean_up(&request, error == UV_ENOENT ? 0 : error);
  return error == 0;
}

static void replace_file(const char* path, const char* bytes, size_t size) {
  for (const char* slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
    char parent[1024];
    (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
    if (!path_exists(parent))
      create_directory(parent);
  }
  uv_file file = open_file(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_TRUNC);
  write_bytes(file, bytes, size);
  close_file(file);
}

void write_file(const char* path, const char* string) {
  replace_file(path, string, strlen(string));
}

// Windows fails with UV_EPERM without the symlink privilege. Wine reports success but creates
// nothing.
void create_symlink(const char* target, const char* path) {
  uv_fs_t request;
  int error = uv_fs_symlink(NULL, &request, target, path, 0, NULL);
  check_and_clean_up(&request, error == UV_EPERM ? 0 : error);
  skip_if(!path_exists(path),
          "symbolic links require a privilege on Windows and are unsupported by Wine");
}

static size_t read_bytes(const char* path, uv_buf_t buffer) {
  uv_fs_t request;
  uv_file file = open_file(path, UV_FS_O_RDONLY);
  int size = check_and_clean_up(&request, uv_fs_read(NULL, &request, file, &buffer, 1, -1, NULL));
  close_file(file);
  return (size_t)size;
}

const char* read_file(const char* path) {
  static char string[4096];
  string[read_bytes(path, uv_buf_init(string, sizeof string - 1))] = '\0';
  return string;
}

char* get_sample_bytes(void) {
  static char bytes[SAMPLE_SIZE];
  static bool is_filled;
  for (uint32_t i = 0; !is_filled && i < SAMPLE_SIZE; i++)
    bytes[i] = (char)(i * 2654435761U >> 24);
  is_filled = true;
  return bytes;
}

void write_sample(const char* path) {
  replace_file(path, get_sample_bytes(), SAMPLE_SIZE);
}

void assert_file_matches_sample(const char* path, size_t offset, size_t size) {
  static char bytes[SAMPLE_SIZE + 1];
  assert_int_equal(read_bytes(path, uv_buf_init(bytes, sizeof bytes)), size);
  assert_true(memcmp(bytes, get_sample_bytes() + offset, size) == 0);
}
