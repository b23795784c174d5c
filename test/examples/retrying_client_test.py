"""The search over seeds in retrying_client, and the replay of the seed that it finds."""

import subprocess
import unittest

from servers import command_of


def run_example(*arguments: str) -> tuple[int, str]:
    command = [*command_of("retrying_client"), *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return process.returncode, process.stdout


class RetryingClientTest(unittest.TestCase):
    def test_search_finds_a_seed_that_replays_the_bug(self) -> None:
        status, failure = run_example()
        self.assertEqual(status, 1)
        self.assertRegex(failure, r"^seed \d+ fails: the server has version [12], expected 3\n$")
        seed = failure.split()[1]
        status, events = run_example(seed)
        self.assertEqual(status, 1)
        self.assertIn("client times out", events)
        self.assertTrue(events.endswith(failure))
        self.assertEqual(run_example(seed), (1, events))
        status, events = run_example("--fixed", seed)
        self.assertEqual(status, 0)
        self.assertIn("server ignores", events)

    def test_fixed_server_passes_every_seed(self) -> None:
        self.assertEqual(run_example("--fixed"), (0, "1000 seeds pass\n"))

    def test_invalid_seed_is_rejected(self) -> None:
        self.assertEqual(run_example("seven"), (2, ""))


if __name__ == "__main__":
    unittest.main()
