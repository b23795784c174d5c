/* An open-loop HTTP load generator for the server in its parent process. It does not use the
 * library. It reports the parent's CPU time, and latencies from the intended arrival times.
 *
 * Each keep-alive connection carries one request at a time. An arrival that finds none idle waits
 * for one, and that wait is part of its latency. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "harness/arrivals.h"
#include "harness/latency.h"
#include "harness/meter.h"
#include "harness/require.h"

static constexpr int CONNECTION_COUNT = 64;
static constexpr size_t MAX_RESPONSE_SIZE = 65536;
static constexpr int GRACE_PERIOD_SECONDS = 30;
static constexpr char REQUEST[] = "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
static constexpr char STATUS_LINE[] = "HTTP/1.1 200 OK\r\n";
static constexpr char HEADER_END[] = "\r\n\r\n";

typedef struct {
  int fd;
  int64_t intended_time_ns;  // 0 while the connection is idle.
  size_t received_size;
  char response[MAX_RESPONSE_SIZE];
} Connection;

static Connection connections[CONNECTION_COUNT];
static Connection* idle_connections[CONNECTION_COUNT];
static size_t idle_count;
static ArrivalSchedule schedule;
static char expected_body[MAX_RESPONSE_SIZE / 2];
static size_t expected_body_size;

static void read_expected_body(const char* path) {
  int fd = open(path, O_RDONLY);
  REQUIRE_OS(fd >= 0);
  ssize_t size = read(fd, expected_body, sizeof expected_body);
  REQUIRE(size > 0);
  REQUIRE((size_t)size < sizeof expected_body);
  REQUIRE_OS(close(fd) == 0);
  expected_body_size = (size_t)size;
}

static void watch_descriptor(int epoll_fd, int fd, Connection* connection) {
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
  REQUIRE_OS(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0);
}

static void open_connection(Connection* connection, uint16_t port) {
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  connection->fd = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE_OS(connection->fd >= 0);
  REQUIRE_OS(setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
  REQUIRE_OS(connect(connection->fd, (struct sockaddr*)&address, sizeof address) == 0);
  idle_connections[idle_count++] = connection;
}

/* Returns whether an arrival is due and still waits for an idle connection. */
static bool send_due_requests(void) {
  while (schedule.remaining_count > 0 && schedule.next_time_ns <= get_time_ns()) {
    if (idle_count == 0) {
      return true;
    }
    Connection* connection = idle_connections[--idle_count];
    connection->intended_time_ns = pop_arrival(&schedule);
    connection->received_size = 0;
    REQUIRE_OS(send(connection->fd, REQUEST, strlen(REQUEST), MSG_NOSIGNAL) ==
               (ssize_t)strlen(REQUEST));
  }
  return false;
}

/* Returns false after the last response of the schedule. */
static bool receive_response(Connection* connection) {
  char* response = connection->response;
  ssize_t size = read(connection->fd, response + connection->received_size,
                      MAX_RESPONSE_SIZE - connection->received_size);
  REQUIRE(size > 0);
  REQUIRE(connection->intended_time_ns != 0);
  connection->received_size += (size_t)size;
  char* header_end = memmem(response, connection->received_size, HEADER_END, strlen(HEADER_END));
  if (header_end == nullptr) {
    return true;
  }
  char* body = header_end + strlen(HEADER_END);
  size_t body_size = connection->received_size - (size_t)(body - response);
  REQUIRE(memcmp(response, STATUS_LINE, strlen(STATUS_LINE)) == 0);
  REQUIRE(body_size <= expected_body_size);
  REQUIRE(memcmp(body, expected_body, body_size) == 0);
  if (body_size < expected_body_size) {
    return true;
  }
  bool has_more = record_completion(&schedule, connection->intended_time_ns);
  connection->intended_time_ns = 0;
  idle_connections[idle_count++] = connection;
  return has_more;
}

static void generate_load(int epoll_fd) {
  int timer_fd = timerfd_create(CLOCK_MONOTONIC, 0);
  REQUIRE_OS(timer_fd >= 0);
  watch_descriptor(epoll_fd, timer_fd, nullptr);
  for (bool has_more = true; has_more;) {
    // With a backlog, only a response can make progress, so the timer is disarmed.
    arm_arrival_timer(timer_fd, send_due_requests() ? &(ArrivalSchedule){} : &schedule);
    struct epoll_event events[CONNECTION_COUNT];
    int event_count = epoll_wait(epoll_fd, events, CONNECTION_COUNT, -1);
    REQUIRE_OS(event_count > 0);
    for (int i = 0; i < event_count; i++) {
      if (events[i].data.ptr != nullptr) {
        has_more = receive_response(events[i].data.ptr);
      }
    }
  }
}

static double parse_argument(const char* argument, double min, double max) {
  char* end;
  double value = strtod(argument, &end);
  REQUIRE(*end == '\0');
  REQUIRE(value >= min && value <= max);
  return value;
}

int main(int argc, char** argv) {
  if (argc != 6 || (strcmp(argv[3], "fixed") != 0 && strcmp(argv[3], "poisson") != 0)) {
    (void)fprintf(stderr, "usage: %s PORT BODY_FILE fixed|poisson RATE SECONDS\n", argv[0]);
    return 2;
  }
  auto port = (uint16_t)parse_argument(argv[1], 1, UINT16_MAX);
  ArrivalDistribution distribution =
      strcmp(argv[3], "fixed") == 0 ? ARRIVALS_FIXED : ARRIVALS_POISSON;
  auto rate = (size_t)parse_argument(argv[4], 1, 1e9);
  double seconds = parse_argument(argv[5], 1e-6, 1e5);
  alarm((unsigned)(2 * seconds) +
        GRACE_PERIOD_SECONDS);  // SIGALRM ends a run whose server has stalled.
  read_expected_body(argv[2]);

  int epoll_fd = epoll_create1(0);
  REQUIRE_OS(epoll_fd >= 0);
  for (int i = 0; i < CONNECTION_COUNT; i++) {
    open_connection(&connections[i], port);
    watch_descriptor(epoll_fd, connections[i].fd, &connections[i]);
  }
  meter_set_duration_ns((int64_t)(seconds * NS_PER_SECOND));
  meter_measure_only_process(getppid());
  schedule = create_arrival_schedule(distribution, rate);
  generate_load(epoll_fd);
  latency_report_percentiles();
  return 0;
}
