"""The results, order, timeouts and input checks of sqlite_service."""

import subprocess
import tempfile
import unittest

from servers import command_of

ENDLESS_QUERY = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
LONG_TIMEOUT_MS = "100000"


def run_service(input_text: str, timeout_ms: str) -> "subprocess.CompletedProcess[str]":
    with tempfile.TemporaryDirectory() as directory:
        command = [*command_of("sqlite_service"), f"{directory}/test.db", timeout_ms]
        return subprocess.run(
            command, input=input_text, capture_output=True, text=True, check=False
        )


class SqliteServiceTest(unittest.TestCase):
    def test_statements_of_one_key_run_in_order_beyond_the_queue_limit(self) -> None:
        insert = "7 PRAGMA synchronous = OFF; INSERT INTO t VALUES (0); SELECT count(*) FROM t\n"
        result = run_service("7 CREATE TABLE t (x)\n" + insert * 200, LONG_TIMEOUT_MS)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout.splitlines(), [f"7: {i or 'ok'}" for i in range(201)])

    def test_timeout_interrupts_a_statement(self) -> None:
        result = run_service(f"1 {ENDLESS_QUERY}\n", "50")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout, "1: ETIMEDOUT\n")

    def test_long_statement_reports_progress(self) -> None:
        query = ENDLESS_QUERY.replace("FROM n)", "FROM n LIMIT 200000)")
        result = run_service(f"1 {query}\n", LONG_TIMEOUT_MS)
        self.assertEqual(result.stdout, "1: 200000\n")
        self.assertRegex(result.stderr, r"^1: \d+ steps\n")

    def test_sql_error_does_not_end_the_service(self) -> None:
        result = run_service("1 SELECT x\r\n\n 1  SELECT 2", LONG_TIMEOUT_MS)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout, "1: error: no such column: x\n1: 2\n")

    def test_invalid_line_is_not_executed(self) -> None:
        for line in ["SELECT 1", "1", "100000 SELECT 1", "-1 SELECT 1", "1 SELECT 1" + ";" * 2000]:
            result = run_service(f"{line}\n2 SELECT 2\n", LONG_TIMEOUT_MS)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("expected", result.stderr)


if __name__ == "__main__":
    unittest.main()
