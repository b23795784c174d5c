// Fuzz targets for the parsers of /proc and cgroup files.
//
// The linker wraps the function that reads those files, and `access`, so the input replaces the
// file system: each file that the library opens gets the next NUL-terminated segment of the input.
#include <math.h>

#include "base/memory.h"
#include "fuzz/targets.h"
#include "unix/system/linux/procfs.h"
#include "uv.h"

static gy_string_view_t remaining_input;
static size_t access_seed;

int __wrap_gy_kernel_file_read(gy_kernel_file_t* file, const char* path);
int __wrap_access(const char* path, int mode);

static void check_path(const char* path) {
  REQUIRE(strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/sys/fs/cgroup", 14) == 0);
}

int __wrap_gy_kernel_file_read(gy_kernel_file_t* file, const char* path) {
  check_path(path);
  size_t length = strnlen(remaining_input.start, remaining_input.length);
  file->allocated = memcpy(gy_malloc(length), remaining_input.start, length);
  file->text = (gy_string_view_t){file->allocated, length};
  length += length < remaining_input.length;
  remaining_input =
      (gy_string_view_t){remaining_input.start + length, remaining_input.length - length};
  return file->text.length > 0 ? 0 : UV_ENOENT;
}

int __wrap_access(const char* path, int mode) {
  check_path(path);
  errno = ENOENT;
  return (access_seed + strlen(path)) % 3 == 0 ? -1 : 0;
}

static void check_cpu_info(size_t size) {
  uv_cpu_info_t* cpus = NULL;
  int count = 0;
  REQUIRE((uv_cpu_info(&cpus, &count) == 0) == (count > 0));
  for (int i = 0; i < count; i++) {
    REQUIRE(cpus[i].speed >= 0);
    REQUIRE(strlen(cpus[i].model) <= size);
    REQUIRE(cpus[i].model[0] != '\0');
  }
  uv_free_cpu_info(cpus, count);
}

static void check_load_average_and_uptime(void) {
  double values[4];
  uv_loadavg(values);
  REQUIRE(uv_uptime(&values[3]) == 0);
  for (int i = 0; i < 4; i++) {
    REQUIRE(isfinite(values[i]));
    REQUIRE(values[i] >= 0);
  }
}

// The low 3 bits of the first byte select the function to call.
void fuzz_kernel_files(const char* bytes, size_t size) {
  if (size == 0)
    return;
  remaining_input = (gy_string_view_t){bytes + 1, size - 1};
  access_seed = size;
  size_t resident_size = 0;
  switch (bytes[0] & 7) {
    case 0:
      check_cpu_info(size + sizeof "Neoverse-N1");
      break;
    case 1:
      REQUIRE(uv_available_parallelism() >= 1);
      break;
    case 2: {
      uint64_t limit = uv_get_constrained_memory();
      REQUIRE(limit == UINT64_MAX || limit <= INT64_MAX);
      break;
    }
    case 3:
      (void)uv_get_available_memory();  // Any result is valid; only the sanitizers check this.
      break;
    case 4: {
      uint64_t total = uv_get_total_memory();
      REQUIRE(total % 1024 == 0 || total == UINT64_MAX);
      break;
    }
    case 5:
      REQUIRE(uv_resident_set_memory(&resident_size) < 0 || resident_size % 4096 == 0 ||
              resident_size == SIZE_MAX);
      break;
    default:
      check_load_average_and_uptime();
  }
}

void fuzz_kernel_numbers(const char* bytes, size_t size) {
  gy_string_view_t input = {bytes, size};
  gy_string_view_t remaining = input;
  gy_string_view_t span = gy_view_take_word(&remaining);
  char* token = strndup(span.start, span.length);
  size_t digit_count = strspn(token, "0123456789");

  uint64_t number = 0;
  remaining = input;
  bool is_number = gy_view_take_number(&remaining, &number);
  REQUIRE(is_number == (digit_count > 0 && digit_count == span.length));
  REQUIRE(!is_number || number == strtoull(token, NULL, 10));

  double decimal = 0;
  remaining = input;
  bool is_decimal = gy_view_take_decimal(&remaining, &decimal);
  bool is_plain_decimal =
      digit_count > 0 && digit_count < 19 && token[digit_count] == '.' &&
      digit_count + 1 + strspn(token + digit_count + 1, "0123456789") == span.length;
  REQUIRE(is_decimal ? digit_count > 0 : !is_plain_decimal && !is_number);
  REQUIRE(!is_plain_decimal || fabs(decimal - strtod(token, NULL)) <= 1e-9 + decimal * 1e-15);
  free(token);
}
