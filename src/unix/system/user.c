// Looks up users and groups with getpwuid_r and getgrgid_r. Any thread.
#include <grp.h>
#include <unistd.h>

#include "base/base.h"
#include "base/packed_strings.h"
#include "os/system.h"

// Performs one lookup, in which libc uses `scratch`. Returns UV_ERANGE if `scratch_size` is too
// small.
typedef int (*lookup_function_t)(uv_uid_t id, char* scratch, size_t scratch_size, void* result);

static int run_lookup(lookup_function_t lookup, uv_uid_t id, void* result) {
  int error = UV_ERANGE;
  for (size_t scratch_size = 2048; error == UV_ERANGE && scratch_size <= SIZE_MAX / 2;
       scratch_size *= 2) {
    char* scratch = gy_malloc(scratch_size);
    if (scratch == NULL)
      return UV_ENOMEM;
    do {
      error = lookup(id, scratch, scratch_size, result);
    } while (error == UV_EINTR);
    gy_free(scratch);
  }
  return error;
}

// Some name service backends set missing fields to NULL.
static char* replace_null_string(char* string) {
  return string != NULL ? string : "";
}

static int look_up_user(uv_uid_t uid, char* scratch, size_t scratch_size, void* result) {
  struct passwd entry;
  struct passwd* match = NULL;
  int error = getpwuid_r(uid, &entry, scratch, scratch_size, &match);
  if (error != 0 || match == NULL)
    return error != 0 ? -error : UV_ENOENT;
  char* strings[] = {replace_null_string(entry.pw_name), replace_null_string(entry.pw_shell),
                     replace_null_string(entry.pw_dir)};
  char* next = gy_malloc(get_strings_size(strings, COUNT_OF(strings)));
  if (next == NULL)
    return UV_ENOMEM;
  uv_passwd_t* user = result;
  user->username = pack_string(&next, strings[0]);
  user->shell = pack_string(&next, strings[1]);
  user->homedir = pack_string(&next, strings[2]);
  user->uid = entry.pw_uid;
  user->gid = entry.pw_gid;
  return 0;
}

static int look_up_group(uv_uid_t gid, char* scratch, size_t scratch_size, void* result) {
  struct group entry;
  struct group* match = NULL;
  int error = getgrgid_r(gid, &entry, scratch, scratch_size, &match);
  if (error != 0 || match == NULL)
    return error != 0 ? -error : UV_ENOENT;
  const char* name = replace_null_string(entry.gr_name);
  char* next = NULL;
  char** members =
      pack_string_list(entry.gr_mem, count_strings(entry.gr_mem), strlen(name) + 1, &next);
  if (members == NULL)
    return UV_ENOMEM;
  *(uv_group_t*)result = (uv_group_t){pack_string(&next, name), entry.gr_gid, members};
  return 0;
}

int gy_os_get_current_user(uv_passwd_t* user) {
  return uv_os_get_passwd2(user, geteuid());
}

int uv_os_get_passwd2(uv_passwd_t* user, uv_uid_t uid) {
  if (user == NULL)
    return UV_EINVAL;
  user->username = user->shell = user->homedir = NULL;
  return run_lookup(look_up_user, uid, user);
}

int uv_os_get_group(uv_group_t* group, uv_uid_t gid) {
  if (group == NULL)
    return UV_EINVAL;
  *group = (uv_group_t){.gid = gid};
  return run_lookup(look_up_group, gid, group);
}
