// basename(3), for files that include <string.h>. Any thread.
#ifndef GY_UNIX_SYSTEM_BASENAME_H
#define GY_UNIX_SYSTEM_BASENAME_H

// Returns the last component of `path`. May overwrite the trailing slashes of `path`.
const char* gy_get_basename(char* path);

#endif
