// A mock of an official build of Node.js, with a small libuv of its own. It prints the version
// string that its constructor got, and the one that main gets. Each macro seeds one defect.
#include <dlfcn.h>
#include <stdio.h>

#ifndef LIBUV_VERSION
#define LIBUV_VERSION 0x013401
#endif
#ifndef CONFIGURATION
#define CONFIGURATION "{\"enable_lto\": false, \"enable_thin_lto\": false}"
#endif
#ifndef ENTRY_CODE
#define ENTRY_CODE ""
#endif
#ifndef EXTRA_CODE
#define EXTRA_CODE ""
#endif
#ifndef NODE_SYMBOL
#define NODE_SYMBOL "_ZN4node5StartEiPPc"
#endif

#define QUOTE(token) #token
#define EXPAND_AND_QUOTE(macro) QUOTE(macro)

// Assembly, so that the size and the padding of each function do not depend on the compiler.
// clang-format off
#define FUNCTION(name, code) \
  ".p2align 4; .globl " name "; .type " name ", @function; " name ": " ENTRY_CODE "; " code \
  "; ret; .size " name ", . - " name "\n"

__asm__(".pushsection .text\n"
        FUNCTION(NODE_SYMBOL, "")
        FUNCTION("uv_version", "mov $" EXPAND_AND_QUOTE(LIBUV_VERSION) ", %eax")
        FUNCTION("uv_version_string", "lea own_version(%rip), %rax")
        FUNCTION("uv_default_loop", "xor %eax, %eax")
        FUNCTION("uv_run", "mov $-1, %eax")
        EXTRA_CODE "\n"
        ".p2align 4; .popsection");
// clang-format on

const char own_version[] = "own";
const char configuration[] = CONFIGURATION;

const char* uv_version_string(void);
void* uv_default_loop(void);
int uv_run(void* loop, int mode);

static const char* constructor_version;

[[gnu::constructor]] static void record_version(void) {
  constructor_version = uv_version_string();
}

#ifdef HAS_PREINIT_ARRAY
[[gnu::used, gnu::section(".preinit_array")]] static void (*preinit)(void) = record_version;
#endif

// usage: mock_node [ADD_ON], a library whose function get_version replaces main's call.
int main(int argc, char** argv) {
  const char* (*get_version)(void) = uv_version_string;
  if (argc > 1)
    *(void**)&get_version = dlsym(dlopen(argv[1], RTLD_NOW), "get_version");
  printf("%s %s %d\n", constructor_version, get_version(), uv_run(uv_default_loop(), 0));
  return 0;
}
