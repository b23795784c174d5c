// Closes and queries kernel handles, and serializes handle inheritance. Any thread.
#include "win/system/io.h"

#include <io.h>
#include <winternl.h>

// Declarations from the Windows Driver Kit that the SDK's <winternl.h> lacks.
enum { MODE_INFORMATION = 16 };
#ifndef __MINGW32__
NTSYSAPI NTSTATUS NTAPI NtQueryInformationFile(HANDLE, IO_STATUS_BLOCK*, void*, ULONG,
                                               FILE_INFORMATION_CLASS);
#endif

void gy_io_init(gy_io_t* io) {
  *io = (gy_io_t){.handle = INVALID_HANDLE_VALUE, .fd = -1};
}

void gy_io_close(gy_io_t* io) {
  if (io->fd == -1 && io->handle != INVALID_HANDLE_VALUE)
    CloseHandle(io->handle);
  else if (io->fd != -1 && !gy_io_is_standard(io))
    _close(io->fd);
  io->handle = INVALID_HANDLE_VALUE;
  io->fd = -1;
}

bool gy_is_overlapped(HANDLE handle) {
  IO_STATUS_BLOCK io_status;
  ULONG mode = 0;
  NtQueryInformationFile(handle, &io_status, &mode, sizeof mode,
                         (FILE_INFORMATION_CLASS)MODE_INFORMATION);
  return !(mode & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT));
}

// Returns zeros for an invalid handle. Unlike a file query, NtQueryObject never blocks behind
// another call on the handle.
static PUBLIC_OBJECT_BASIC_INFORMATION query_object_info(HANDLE handle) {
  PUBLIC_OBJECT_BASIC_INFORMATION info = {0};
  NtQueryObject(handle, ObjectBasicInformation, &info, sizeof info, NULL);
  return info;
}

ACCESS_MASK gy_get_access_mask(HANDLE handle) {
  return query_object_info(handle).GrantedAccess;
}

bool gy_is_handle_shared(HANDLE handle) {
  return query_object_info(handle).HandleCount > 1;
}

static SRWLOCK inheritance_lock = SRWLOCK_INIT;

void gy_inheritance_lock(void) {
  AcquireSRWLockExclusive(&inheritance_lock);
}

void gy_inheritance_unlock(void) {
  ReleaseSRWLockExclusive(&inheritance_lock);
}
