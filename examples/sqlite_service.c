// A SQLite service. It reads lines of the form "KEY SQL" from standard input, and prints each
// statement's result.
//
// usage: sqlite_service DATABASE [TIMEOUT_MS]
//
// - Each worker has a connection of its own.
// - Statements with the same KEY, from 0 to 99999, run in order. Others run in parallel.
// - A statement is interrupted after TIMEOUT_MS, and reports its progress until then.
// - No input is read while the pool's queue is full.
#include <gyre.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>

enum { KEY_COUNT = 100000, RESULT_SIZE = 256, STEPS_PER_PROGRESS_REPORT = 1000000 };

typedef struct {
  gyre_work_t work;
  unsigned key;
  uint64_t step_count;
  char sql[1024];
  char result[RESULT_SIZE];  // The first column of the last row, or an error message.
} query_t;

static gyre_pool_t pool;
static gyre_serial_queue_t queues[KEY_COUNT];
static uv_work_t read_request;
static bool is_input_complete;
static uint64_t timeout_ms = 5000;

// These functions run on the workers.

static void* open_connection(gyre_pool_t* owner) {
  sqlite3* connection = NULL;  // After a failed open, each statement reports an error.
  if (sqlite3_open(owner->data, &connection) == SQLITE_OK)
    sqlite3_busy_timeout(connection, 5000);
  return connection;
}

static void close_connection(gyre_pool_t*, void* connection) {
  sqlite3_close(connection);
}

static int store_row(void* result, int, char** values, char**) {
  (void)snprintf(result, RESULT_SIZE, "%s", values[0] ? values[0] : "NULL");
  return 0;
}

// SQLite ignores an interrupt that precedes the statement's first step, so this also polls.
static int report_steps(void* context) {
  query_t* query = context;
  gyre_work_report_progress(&query->work, query->step_count += STEPS_PER_PROGRESS_REPORT);
  return gyre_work_is_cancelled(&query->work);
}

static void interrupt_connection(void* connection) {
  sqlite3_interrupt(connection);
}

static void run_query(gyre_work_t* work) {
  query_t* query = (query_t*)work;
  sqlite3* connection = gyre_pool_get_worker_data();
  if (connection != NULL) {
    gyre_work_set_cancel_hook(work, interrupt_connection, connection);
    sqlite3_progress_handler(connection, STEPS_PER_PROGRESS_REPORT, report_steps, query);
  }
  if (sqlite3_exec(connection, query->sql, store_row, query->result, NULL) != SQLITE_OK)
    (void)snprintf(query->result, RESULT_SIZE, "error: %s", sqlite3_errmsg(connection));
}

// These functions run on the loop's thread.

static void print_progress(gyre_work_t* work, uint64_t step_count) {
  (void)fprintf(stderr, "%u: %" PRIu64 " steps\n", ((query_t*)work)->key, step_count);
}

static void print_result(gyre_work_t* work, int status) {
  query_t* query = (query_t*)work;
  printf("%u: %s\n", query->key, status < 0 ? uv_err_name(status) : query->result);
  (void)fflush(stdout);
  free(query);
}

// Reading blocks, so it is a job of the default pool. `data` is NULL at the end of the input.
static void read_query(uv_work_t* request) {
  query_t query = {.result = "ok"};
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion,cert-err34-c): 5 digits fit.
  int field_count = scanf("%5u%*[ \t]%1023[^\n]", &query.key, query.sql);
  is_input_complete = field_count == EOF;
  bool is_valid = field_count == 2 && query.key < KEY_COUNT && (getchar() == '\n' || feof(stdin));
  if ((request->data = is_valid ? malloc(sizeof query) : NULL) != NULL)
    *(query_t*)request->data = query;
}

static void submit_query(uv_work_t* request, int status) {
  query_t* query = request->data;
  if (status < 0 || query == NULL)
    return;
  gyre_work_options_t options = {
      .pool = &pool, .serial_queue = &queues[query->key], .progress_cb = print_progress};
  int error = gyre_work_queue(request->loop, &query->work, &options, run_query, print_result);
  if (error == UV_EAGAIN) {
    gyre_pool_wait_for_space(&pool, request->loop, request, submit_query);
    return;
  }
  if (error < 0)
    print_result(&query->work, error);
  else
    gyre_work_set_timeout(&query->work, timeout_ms);
  uv_queue_work(request->loop, request, read_query, submit_query);
}

int main(int argc, char** argv) {
  char* end = "";
  if (argc < 2 || argc > 3 || (argc == 3 && !(timeout_ms = strtoull(argv[2], &end, 10))) || *end) {
    (void)fputs("usage: sqlite_service DATABASE [TIMEOUT_MS]\n", stderr);
    return 2;
  }
  gyre_pool_options_t options = {.size = 4,
                                 .max_queue_length = 64,
                                 .worker_start_cb = open_connection,
                                 .worker_exit_cb = close_connection};
  pool.data = argv[1];
  if (gyre_pool_init_ex(&pool, &options) < 0 ||
      uv_queue_work(uv_default_loop(), &read_request, read_query, submit_query) < 0)
    return 1;
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  if (!is_input_complete)
    (void)fputs(
        "sqlite_service: expected \"KEY SQL\", with a KEY below 100000 and SQL below 1 KiB\n",
        stderr);
  return gyre_pool_close(&pool) < 0 || !is_input_complete;
}
