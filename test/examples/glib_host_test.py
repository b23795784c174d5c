"""Each kind of event reaches a loop that only GLib drives."""

import subprocess
import unittest

from servers import EXAMPLES, PATIENCE_SECONDS


class GlibHostTest(unittest.TestCase):
    def test_the_baton_goes_back_and_forth(self) -> None:
        command = [EXAMPLES / "glib_host"]
        output = subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS)
        self.assertEqual(
            output.splitlines(),
            [
                "GLib: starting a timer",
                "Gyre: the timer has fired",
                "GLib: queueing a job",
                "Gyre: the job has completed",
                "GLib: closing a pipe",
                "Gyre: the pipe has reached EOF",
            ],
        )


if __name__ == "__main__":
    unittest.main()
