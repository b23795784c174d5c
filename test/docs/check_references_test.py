"""Runs check_references.py on pages with valid references and with seeded invalid ones."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).with_name("check_references.py")

VALID_PAGE = """\
`test/docs/`, `test/unit/SUBSYSTEM/NAME_test.c`, `scripts/suites/*.sh`, `pages.py`, `hello.c`,
`<paths.h>` and `/usr/include/missing.h`. The suites `unit` and `docs` run
the test `test_valid_references_pass`.

| Suite | Tests |
|---|---|
| `docs` | `timer_test`, `test_valid_references_pass`, suite `faults` |

```sh
scripts/test asan tsan    # a comment
build/unit/test/timer_test '*timer*'
build/asan/test/faults/faults /dev/null tcp_transfer
```
"""


def run_checker(markdown: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory, "page.md")
        page.write_text(markdown, "utf-8")
        command = [sys.executable, "-B", str(SCRIPT), str(page)]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class CheckReferencesTest(unittest.TestCase):
    def assert_rejected(self, markdown: str, line_number: int, expected_subject: str) -> None:
        with self.subTest(markdown=markdown):
            result = run_checker(markdown)
            self.assertEqual(result.returncode, 1)
            expected_error = f"page.md:{line_number}: {expected_subject} does not exist"
            self.assertIn(expected_error, result.stderr)
            self.assertEqual(len(result.stderr.splitlines()), 1)

    def test_valid_references_pass(self) -> None:
        result = run_checker(VALID_PAGE)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_missing_path_fails(self) -> None:
        self.assert_rejected("\nSee `src/missing.c`.", 2, "path src/missing.c")
        self.assert_rejected("`test/NAME_test.c`", 1, "path test/NAME_test.c")
        self.assert_rejected("`missing.h`", 1, "file missing.h")
        self.assert_rejected("```sh\ntrue\n./scripts/missing\n```", 3, "path scripts/missing")

    def test_missing_test_program_fails(self) -> None:
        self.assert_rejected("`missing_test`", 1, "test program missing_test")
        self.assert_rejected("| Tests |\n|---|\n| `missing` |", 3, "test missing")

    def test_missing_test_function_fails(self) -> None:
        self.assert_rejected("`timer_test missing`", 1, "test function missing")
        self.assert_rejected("See the test\n`missing_function`.", 1, "test missing_function")

    def test_missing_suite_fails(self) -> None:
        self.assert_rejected("`scripts/test unit missing`", 1, "suite missing")
        self.assert_rejected("The suites `unit`, `missing`", 1, "suite missing")
        self.assert_rejected("The `missing` suite", 1, "suite missing")
        self.assert_rejected("| Suite |\n|---|\n| `missing` |", 3, "suite missing")

    def test_missing_fault_scenario_fails(self) -> None:
        command = "`build/asan/test/faults/faults /dev/null missing`"
        self.assert_rejected(command, 1, "fault scenario missing")


if __name__ == "__main__":
    unittest.main()
