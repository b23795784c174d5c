"""Runs every *_test.py here, and counts the results. `scripts/test clients` sets it up."""

import sys
import unittest
from pathlib import Path


def main() -> int:
    tests = unittest.defaultTestLoader.discover(str(Path(__file__).parent), "*_test.py")
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(tests)
    # A test that fails in its clean-up too is listed twice.
    failed = len({test.id() for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    print(f"{result.testsRun - failed - skipped} passed, {failed} failed, {skipped} skipped")
    return 0 if result.testsRun > 0 and result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
