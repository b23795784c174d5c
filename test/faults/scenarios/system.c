// Fault injection scenarios for threads, name resolution, and process and system information.

#include <grp.h>
#include <limits.h>
#include <net/if.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "faults/scenario.h"

static void test_synchronization(void) {
  uv_mutex_t mutex;
  uv_mutex_t recursive;
  uv_rwlock_t rwlock;
  uv_cond_t condition;
  uv_sem_t semaphore;
  uv_barrier_t barrier;
  uv_key_t key;
  TRY(uv_mutex_init(&mutex));
  TRY(uv_mutex_init_recursive(&recursive));
  TRY(uv_rwlock_init(&rwlock));
  TRY(uv_cond_init(&condition));
  TRY(uv_sem_init(&semaphore, 2));
  TRY(uv_barrier_init(&barrier, 1));
  TRY(uv_key_create(&key));
  if (is_scenario_aborted())
    return;
  uv_mutex_lock(&mutex);
  REQUIRE(uv_cond_timedwait(&condition, &mutex, 1) == UV_ETIMEDOUT);
  uv_mutex_unlock(&mutex);
  uv_rwlock_rdlock(&rwlock);
  REQUIRE(uv_rwlock_trywrlock(&rwlock) == UV_EBUSY);
  TRY(uv_rwlock_tryrdlock(&rwlock));
  uv_sem_wait(&semaphore);
  REQUIRE(uv_sem_trywait(&semaphore) == 0);
  REQUIRE(uv_sem_trywait(&semaphore) == UV_EAGAIN);
  REQUIRE(uv_barrier_wait(&barrier) == 1);
  uv_key_set(&key, &key);
  REQUIRE(uv_key_get(&key) == &key);
  uv_key_delete(&key);
  uint64_t start_ns = uv_hrtime();
  uv_sleep(1);
  REQUIRE(uv_hrtime() - start_ns >= NS_PER_MS);
}

static void test_current_thread(void) {
  uv_thread_t self = uv_thread_self();
  char name[16];
  TRY(uv_thread_setname("scenario"));
  TRY(uv_thread_getname(&self, name, sizeof name));
  EXPECT(strcmp(name, "scenario") == 0);

  static char mask[16 * CPU_SETSIZE];
  int cpu = 0;
  TRY(cpu = uv_thread_getcpu());
  TRY(uv_thread_getaffinity(&self, mask, sizeof mask));
  EXPECT(mask[cpu] == 1);
  EXPECT((size_t)uv_cpumask_size() <= sizeof mask);
  TRY(uv_thread_setaffinity(&self, mask, mask, sizeof mask));

  int priority = 0;
  TRY(uv_os_getpriority(0, &priority));
  TRY(uv_os_setpriority(0, priority));
  if (priority <= 4)  // Raising the priority requires a privilege.
    TRY(uv_thread_setpriority(self, UV_THREAD_PRIORITY_LOWEST));
  TRY(uv_thread_getpriority(self, &priority));
  EXPECT(priority == getpriority(PRIO_PROCESS, 0));
}

static void test_current_process(void) {
  char buffer[PATH_MAX];
  char expected[PATH_MAX];
  uv_rusage_t usage;
  size_t resident_size = 0;
  TRY(uv_cwd(buffer, &(size_t){sizeof buffer}));
  EXPECT(strcmp(buffer, getcwd(expected, sizeof expected)) == 0);
  TRY(uv_chdir("."));
  TRY(uv_exepath(buffer, &(size_t){sizeof buffer}));
  EXPECT(strcmp(buffer, realpath("/proc/self/exe", expected)) == 0);
  TRY(uv_getrusage(&usage));
  TRY(uv_resident_set_memory(&resident_size));
  EXPECT(usage.ru_maxrss > 0 && resident_size > 0);

  uv_env_item_t* items = NULL;
  int count = 0;
  TRY(uv_os_setenv("SCENARIO", "set"));
  TRY(uv_os_getenv("SCENARIO", buffer, &(size_t){sizeof buffer}));
  TRY(uv_os_environ(&items, &count));
  EXPECT(strcmp(buffer, "set") == 0);
  EXPECT(strcmp(items[count - 1].name, "SCENARIO") == 0);
  uv_os_free_environ(items, count);

  uint16_t code_units[] = {'a', 0xE9, 0};
  char* converted = NULL;
  TRY(uv_utf16_to_wtf8(code_units, -1, &converted, NULL));
  EXPECT(strcmp(converted, "a\xC3\xA9") == 0);
  gy_free(converted);
}

static void test_process_title(void) {
  static char program_name[] = "a long enough name";
  static char* args[] = {program_name, NULL};
  char title[32];
  // If it cannot allocate a copy, uv_setup_args returns `args`, and the title cannot be set.
  TRY(uv_setup_args(1, args) != args ? 0 : UV_ENOMEM);
  TRY(uv_set_process_title("title"));
  TRY(uv_get_process_title(title, sizeof title));
  EXPECT(strcmp(title, "title") == 0);
}

static void test_users(void) {
  uv_passwd_t user = {0};
  uv_group_t group = {0};
  char home[PATH_MAX];
  TRY(uv_os_get_passwd2(&user, 0));
  TRY(uv_os_get_group(&group, 0));
  EXPECT(strcmp(user.username, getpwuid(0)->pw_name) == 0);
  EXPECT(strcmp(group.groupname, getgrgid(0)->gr_name) == 0);
  uv_os_free_passwd(&user);
  uv_os_free_group(&group);
  TRY(uv_os_unsetenv("HOME"));
  if (getpwuid(geteuid()) != NULL) {
    TRY(uv_os_homedir(home, &(size_t){sizeof home}));
    EXPECT(strcmp(home, getpwuid(geteuid())->pw_dir) == 0);
  }
}

static void test_system_info(void) {
  uv_utsname_t system_name;
  char host[UV_MAXHOSTNAMESIZE];
  double seconds = 0;
  TRY(uv_os_uname(&system_name));
  TRY(uv_os_gethostname(host, &(size_t){sizeof host}));
  TRY(uv_uptime(&seconds));
  EXPECT(strcmp(system_name.sysname, "Linux") == 0);
  EXPECT(seconds > 0);

  uv_cpu_info_t* cpus = NULL;
  int count = 0;
  TRY(uv_cpu_info(&cpus, &count));
  EXPECT(count > 0 && cpus[count - 1].model != NULL);
  uv_free_cpu_info(cpus, count);
}

// These functions cannot return an error. They fall back to other sources, and finally return 0.
static void test_system_stats(void) {
  double loads[3] = {-1, -1, -1};
  uv_loadavg(loads);
  REQUIRE(loads[0] >= 0);
  REQUIRE(loads[2] >= 0);
  REQUIRE(uv_available_parallelism() >= 1);
  uint64_t total = 0;
  TRY((total = uv_get_total_memory()) > 0 ? 0 : UV_EIO);
  EXPECT(uv_get_available_memory() <= total);
}

static void test_interfaces(void) {
  uv_interface_address_t* addresses = NULL;
  int count = 0;
  TRY(uv_interface_addresses(&addresses, &count));
  EXPECT(count > 0 && addresses[0].is_internal);
  uv_free_interface_addresses(addresses, count);

  char name[UV_IF_NAMESIZE];
  struct sockaddr_in6 address;
  TRY(uv_ip6_addr("fe80::1%lo", 0, &address));
  TRY(uv_if_indextoname(address.sin6_scope_id, name, &(size_t){sizeof name}));
  EXPECT(strcmp(name, "lo") == 0);
}

static void on_getaddrinfo(uv_getaddrinfo_t* request, int status, struct addrinfo* addresses) {
  REQUIRE((status == 0) == (addresses != NULL));
  if (FINISH_REQUEST(request, status))
    REQUIRE(((struct sockaddr_in*)addresses->ai_addr)->sin_port == htons(80));
  uv_freeaddrinfo(addresses);
}

static void on_getnameinfo(uv_getnameinfo_t* request, int status, const char* host,
                           const char* service) {
  REQUIRE(status < 0 || strcmp(host, "127.0.0.1") == 0);
  FINISH_REQUEST(request, status);
}

// The host and service are numeric, so no DNS query is sent.
static void test_name_resolution(void) {
  REQUIRE(setenv("UV_THREADPOOL_SIZE", "1", 1) == 0);
  struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  struct sockaddr_in address;
  uv_ip4_addr("127.0.0.1", 80, &address);
  SUBMIT_REQUEST(uv_getaddrinfo_t,
                 uv_getaddrinfo(loop, request, on_getaddrinfo, "127.0.0.1", "80", &hints));
  SUBMIT_REQUEST(uv_getnameinfo_t, uv_getnameinfo(loop, request, on_getnameinfo, ADDRESS(&address),
                                                  NI_NUMERICHOST | NI_NUMERICSERV));
  RUN_UNTIL(get_pending_request_count() == 0);
}

static void on_random(uv_random_t* request, int status, void* bytes, size_t size) {
  FINISH_REQUEST(request, status);
}

static void test_random_bytes(void) {
  REQUIRE(setenv("UV_THREADPOOL_SIZE", "1", 1) == 0);
  static uint64_t words[8];
  memset(words, 0, sizeof words);
  TRY(uv_random(NULL, NULL, words, sizeof words / 2, 0, NULL));
  SUBMIT_REQUEST(uv_random_t, uv_random(loop, request, words + 4, sizeof words / 2, 0, on_random));
  RUN_UNTIL(get_pending_request_count() == 0);
  for (size_t i = 0; i < COUNT_OF(words); i++)
    EXPECT(words[i] != 0);
}

static void test_shared_library(void) {
  uv_lib_t library;
  void* address = NULL;
  TRY_ONCE(uv_dlopen(NULL, &library));
  TRY(uv_dlsym(&library, "getpid", &address));
  EXPECT(address != NULL);
  EXPECT(uv_dlsym(&library, "no_such_symbol", &address) == -1);
  REQUIRE(strcmp(uv_dlerror(&library), "no error") != 0);
  uv_dlclose(&library);
}

const scenario_t system_scenarios[] = {
    {"synchronization", test_synchronization, NULL},
    {"current_thread", test_current_thread, NULL},
    {"current_process", test_current_process, NULL},
    {"process_title", test_process_title, NULL},
    {"users", test_users, NULL},
    {"system_info", test_system_info, NULL},
    {"system_stats", test_system_stats, NULL},
    {"interfaces", test_interfaces, NULL},
    {"name_resolution", test_name_resolution, NULL},
    {"random_bytes", test_random_bytes, NULL},
    {"random_bytes_without_getrandom", test_random_bytes, " getrandom "},
    {"shared_library", test_shared_library, NULL},
    {0},
};
