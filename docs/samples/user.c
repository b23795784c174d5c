/* Prints the name and the home directory of the effective user. */
#include <stdio.h>
#include <uv.h>

int main(void) {
  uv_passwd_t user;
  int error = uv_os_get_passwd(&user);
  if (error == UV_ENOENT) { /* This is common in a container. */
    puts("the user ID has no entry in the user database");
    return 0;
  }
  if (error < 0) {
    fprintf(stderr, "uv_os_get_passwd: %s\n", uv_strerror(error));
    return 1;
  }
  printf("%s has the ID %lu and the home directory %s\n", user.username, user.uid, user.homedir);
  uv_os_free_passwd(&user);
  return 0;
}
