/* The user and group databases.
 *
 * Lookups are synchronous, and can block for a long time if the system queries a directory service
 * such as LDAP.
 */
#ifndef GY_UV_USER_H
#define GY_UV_USER_H

#include "types.h"

/**
 * An entry of the user database. `uv_os_free_passwd` frees its strings. On POSIX systems a field
 * that the database omits is an empty string.
 */
typedef struct uv_passwd_s {
  char* username;    /* The login name. */
  unsigned long uid; /* The user ID; `(unsigned long)-1` on Windows. */
  unsigned long gid; /* The primary group ID; `(unsigned long)-1` on Windows. */
  char* shell;       /* The path of the login shell; NULL on Windows. */
  char* homedir;     /* The path of the home directory. */
} uv_passwd_t;

/** An entry of the group database. `uv_os_free_group` frees its strings and its array. */
typedef struct uv_group_s {
  char* groupname;   /* The group's name. */
  unsigned long gid; /* The group ID. */
  char** members;    /* The login names of the members, terminated by NULL. */
} uv_group_t;

/**
 * Gets the database entry of the process's effective user. Environment variables such as `HOME` are
 * not consulted. The caller frees the strings with `uv_os_free_passwd`.
 *
 * @param user Receives the entry. After an error its strings are NULL.
 * @return 0 on success, or an error code.
 * @retval UV_ENOENT The effective user ID has no entry.
 * @retval UV_EINVAL `user` is NULL.
 * @retval UV_ENOMEM The strings could not be allocated.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_get_passwd(uv_passwd_t* user);

/**
 * Gets the database entry of a user, with getpwuid_r(3), whose other errors are also returned. The
 * caller frees the strings with `uv_os_free_passwd`.
 *
 * @param user Receives the entry. After an error its strings are NULL.
 * @param uid The user ID to look up.
 * @return 0 on success, or an error code.
 * @retval UV_ENOENT `uid` has no entry.
 * @retval UV_EINVAL `user` is NULL.
 * @retval UV_ENOMEM The strings could not be allocated.
 * @retval UV_ENOTSUP Always on Windows, which has no numeric user IDs.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_get_passwd2(uv_passwd_t* user, uv_uid_t uid);

/**
 * Frees the strings of `user` and sets them to NULL. It does not free the struct itself. It is safe
 * to call twice, and after a failed lookup.
 *
 * @param user An entry that was passed to `uv_os_get_passwd` or `uv_os_get_passwd2`, or NULL, which
 *   does nothing.
 * @thread Any thread.
 */
UV_EXTERN void uv_os_free_passwd(uv_passwd_t* user);

/**
 * Gets the database entry of a group, with getgrgid_r(3), whose other errors are also returned. The
 * caller frees the name and the members with `uv_os_free_group`.
 *
 * @param group Receives the entry. After an error `groupname` and `members` are NULL.
 * @param gid The group ID to look up.
 * @return 0 on success, or an error code.
 * @retval UV_ENOENT `gid` has no entry.
 * @retval UV_EINVAL `group` is NULL.
 * @retval UV_ENOMEM The strings could not be allocated.
 * @retval UV_ENOTSUP Always on Windows, which has no numeric group IDs.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_get_group(uv_group_t* group, uv_uid_t gid);

/**
 * Frees `group->groupname` and `group->members` and sets them to NULL. It does not free the struct
 * itself. It is safe to call twice, and after a failed lookup.
 *
 * @param group An entry that was passed to `uv_os_get_group`, or NULL, which does nothing.
 * @thread Any thread.
 */
UV_EXTERN void uv_os_free_group(uv_group_t* group);

#endif
