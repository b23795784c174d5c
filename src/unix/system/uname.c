// The host name and the operating system's name and version, from uname(2). Any thread.
#include <string.h>
#include <sys/utsname.h>

#include "os/system.h"
#include "system/string_result.h"
#include "unix/system/descriptor.h"

// Unlike gethostname, uname never truncates the name.
int uv_os_gethostname(char* buffer, size_t* size) {
  struct utsname native;
  if (uname(&native) == -1)
    return gy_get_last_error();
  return gy_return_string(native.nodename, strlen(native.nodename), buffer, size);
}

int gy_os_get_uname(uv_utsname_t* names) {
  struct utsname native;
  if (uname(&native) == -1)
    return gy_get_last_error();
  (void)snprintf(names->sysname, sizeof names->sysname, "%s", native.sysname);
  (void)snprintf(names->release, sizeof names->release, "%s", native.release);
  (void)snprintf(names->version, sizeof names->version, "%s", native.version);
  (void)snprintf(names->machine, sizeof names->machine, "%s", native.machine);
  return 0;
}
