/* Prints the version of the headers and of the running library. */
#include <gyre.h>

int main(void) {
  printf("compiled with Gyre %d.%d.%d\n", GYRE_VERSION_MAJOR, GYRE_VERSION_MINOR,
         GYRE_VERSION_PATCH);
  printf("running on Gyre %s, libuv API %s\n", gyre_version_string(), uv_version_string());
  return 0;
}
