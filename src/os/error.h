// Platform interface: translation of system error numbers. Any thread.
#ifndef GY_OS_ERROR_H
#define GY_OS_ERROR_H

// Returns the UV_E* code for `system_error`, which is positive.
int gy_os_translate_error(int system_error);

#endif
