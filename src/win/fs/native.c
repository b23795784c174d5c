// File and volume queries through ntdll. Any thread.
//
// The prototypes and layouts follow the documentation of the Windows Driver Kit, whose headers are
// not available to applications.
#include "win/fs/fs.h"

enum { FILE_ALL_INFORMATION_CLASS = 18, VOLUME_INFORMATION_CLASS = 1, VOLUME_FULL_SIZE_CLASS = 7 };

enum {
  OPTION_SYNCHRONOUS_IO = 0x20,
  OPTION_BACKUP_INTENT = 0x4000,
  OPTION_OPEN_REPARSE_POINT = 0x200000
};

// The fixed-size fields are valid; only the trailing name was truncated.
#define NTSTATUS_BUFFER_OVERFLOW ((LONG)0x80000005)

typedef struct {
  ULONG_PTR status;
  ULONG_PTR size;
} io_status_block_t;

typedef struct {
  uint64_t creation_time;
  DWORD serial;
  DWORD unused[3];
} volume_info_t;

typedef struct {
  USHORT size;
  USHORT capacity;
  wchar_t* buffer;
} unicode_string_t;

typedef struct {
  ULONG size;
  HANDLE root_directory;
  unicode_string_t* name;
  ULONG attributes;
  void* unused[2];
} object_attributes_t;

__declspec(dllimport) LONG NTAPI NtOpenFile(HANDLE*, ACCESS_MASK, object_attributes_t*,
                                            io_status_block_t*, ULONG, ULONG);
__declspec(dllimport) LONG NTAPI NtQueryInformationFile(HANDLE, io_status_block_t*, void*, ULONG,
                                                        int);
__declspec(dllimport) LONG NTAPI NtQueryVolumeInformationFile(HANDLE, io_status_block_t*, void*,
                                                              ULONG, int);

static int translate_ntstatus(LONG status) {
  if (status >= 0 || status == NTSTATUS_BUFFER_OVERFLOW)
    return 0;
  SetLastError(gy_error_from_ntstatus(status));
  return gy_get_last_error();
}

// An empty name refers to the `root_directory` handle itself.
int gy_reopen_for_attributes(HANDLE file, HANDLE* new_handle) {
  unicode_string_t name = {0};
  object_attributes_t attributes = {
      .size = sizeof attributes, .root_directory = file, .name = &name};
  io_status_block_t io_status;
  return translate_ntstatus(
      NtOpenFile(new_handle, ATTRIBUTE_RIGHTS | SYNCHRONIZE, &attributes, &io_status, SHARE_ALL,
                 OPTION_SYNCHRONOUS_IO | OPTION_BACKUP_INTENT | OPTION_OPEN_REPARSE_POINT));
}

int gy_query_file_info(HANDLE file, gy_file_info_t* info) {
  io_status_block_t io_status;
  return translate_ntstatus(
      NtQueryInformationFile(file, &io_status, info, sizeof *info, FILE_ALL_INFORMATION_CLASS));
}

int gy_query_volume_size(HANDLE file, gy_volume_size_t* size) {
  io_status_block_t io_status;
  return translate_ntstatus(
      NtQueryVolumeInformationFile(file, &io_status, size, sizeof *size, VOLUME_FULL_SIZE_CLASS));
}

DWORD gy_query_volume_serial(HANDLE file) {
  io_status_block_t io_status;
  volume_info_t volume = {0};
  NtQueryVolumeInformationFile(file, &io_status, &volume, sizeof volume, VOLUME_INFORMATION_CLASS);
  return volume.serial;
}
