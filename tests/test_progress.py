"""The progress line: on a terminal only."""

import os
import pty
import subprocess
import time

from tests import support


class Progress(support.TestCase):
    def standard_error(self, reader, writer):
        """The query lasts over a second because its output is left unread for that long."""
        command = [*support.SHELL, "-init", "/dev/null", ":memory:", f".load {support.quote(support.EXTENSION)}",
                   support.open_sql(support.RECORDINGS / "spe.data"), "SELECT printf('%999d', pc) FROM spe_record"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=writer) as process:
            process.stdout.readline()
            time.sleep(1.2)
            process.stdout.read()
        self.assertEqual(process.returncode, 0)
        os.write(writer, b".")
        written = b""
        while not written.endswith(b"."):
            written += os.read(reader, 4096)
        os.close(reader)
        os.close(writer)
        return written[:-1]

    def test_a_terminal_gets_a_line_that_is_then_erased(self):
        self.assertRegex(self.standard_error(*pty.openpty()), rb"^(\rarmtrace: +\d+%\r)+\r +\r$")

    def test_a_pipe_gets_nothing(self):
        self.assertEqual(self.standard_error(*os.pipe()), b"")
