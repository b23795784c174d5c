// Detects language runtimes whose fork handlers must run in each child. Any thread.
#ifndef GY_UNIX_SYSTEM_LANGUAGE_RUNTIME_H
#define GY_UNIX_SYSTEM_LANGUAGE_RUNTIME_H

#include <stdbool.h>

// Returns the result of the latest gy_os_process_detect_runtime.
bool gy_is_python_loaded(void);

#endif
