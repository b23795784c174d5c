// The libFuzzer entry points. They run the target that `--target=NAME` selects.
#include <locale.h>

#include "base/base.h"
#include "fuzz/targets.h"

int LLVMFuzzerInitialize(int* argc, char*** argv);
int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size);

static fuzz_target_t* target;

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static const struct {
    const char* option;
    fuzz_target_t* target;
  } targets[] = {
      {"--target=idna", fuzz_idna},
      {"--target=utf8", fuzz_utf8},
      {"--target=utf16", fuzz_utf16},
      {"--target=addresses", fuzz_addresses},
      {"--target=pool_size", fuzz_pool_size},
      {"--target=kernel_numbers", fuzz_kernel_numbers},
      {"--target=kernel_files", fuzz_kernel_files},
      {"--target=elf", fuzz_elf},
  };
  for (size_t i = 0; i < COUNT_OF(targets) && *argc > 1; i++) {
    if (strcmp((*argv)[1], targets[i].option) == 0)
      target = targets[i].target;
  }
  REQUIRE(target != NULL && "argv[1] must be --target=NAME");
  REQUIRE(setlocale(LC_CTYPE, "C.UTF-8") != NULL);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  target((const char*)bytes, size);
  return 0;
}
