"""The `armtrace` command, in scripts and on a terminal."""

import collections
import csv
import fcntl
import json
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios

from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from tests.packaging import ENVIRONMENT, KERNEL_ADDRESS, PackageCase, spe_truth
from tests.support import EXTENSION, signed

LAUNCHER = EXTENSION.parent / "bin/armtrace"
COUNT = "SELECT count(*) AS n FROM spe_record"
PROMPT = "sqlite> "


def box_rows(output):
    return [[cell.strip() for cell in line.split("│")[1:-1]] for line in output.splitlines() if "│" in line]


class InScripts(PackageCase):
    def launch(self, *arguments, **keywords):
        return self.call(LAUNCHER, *arguments, **keywords)

    def test_csv_and_json(self):
        self.check_answers(lambda trace, sql: csv.reader(
            self.launch("--csv", "--symfs", "sysroot", trace, sql).stdout.splitlines()[1:]))
        self.check_answers(lambda trace, sql: (
            row.values() for row in json.loads(self.launch(trace, sql, "--symfs=sysroot", "--json").stdout)))

    def test_statements_from_standard_input_read_perf_data(self):
        self.assertIn(f"│ {len(spe_truth())} │", self.launch(input=COUNT + ";").stdout)
        self.launch(input="SELECT nonsense;\nSELECT 1;", status=1)

    def test_a_recording_through_a_pipe(self):
        recording, operations = spe.record(schedule([RandomProgram(seed=1).execute(instructions=20_000)]))
        with subprocess.Popen(["cat", recording.write_pipe(self.scratch() / "pipe")],
                              stdout=subprocess.PIPE) as perf:
            output = self.launch("--json", "-", COUNT, stdin=perf.stdout).stdout
        self.assertEqual(json.loads(output), [{"n": len(operations)}])

    def test_names_stay_text(self):
        for name in "it's \"$(a)\" ''; b\\.data", "-dash\n.print x\n":
            shutil.copy(self.home / "spe.data", self.home / name)
            output = self.launch("--json", "--", name, "-- a comment\n" + COUNT).stdout
            self.assertEqual(json.loads(output), [{"n": len(spe_truth())}])

    def test_database(self):
        self.launch("--database", "own.db", "spe.data", f"CREATE TABLE kept AS {COUNT}")
        self.assertEqual(int(self.call("sqlite3", "own.db", "SELECT n FROM kept").stdout), len(spe_truth()))

    def test_failures(self):
        for arguments, status, message in [
                (["absent.data", "SELECT 1"], 1, "absent.data"),
                (["spe.data", "SELECT nonsense", "SELECT 1"], 1, "nonsense"),
                (["--threads", "0", "spe.data", "SELECT 1"], 1, "threads=0"),
                (["--colour=red", "spe.data", "SELECT 1"], 1, "unknown option"),
                (["-x"], 2, "unknown option -x"), (["--symfs"], 2, "needs a value"),
                (["spe.data", "hot_fuction"], 1, "no such table: hot_fuction"),
                (["spe.data", "etm_branch"], 1, "ETM"), (["--mode=pdf"], 2, "unknown output mode"),
                (["-"], 2, "give the SQL")]:
            process = self.launch(*arguments, status=status, start_new_session=True)
            self.assertIn(message, process.stderr)
            self.assertRegex(process.stderr, r"^armtrace: (?!armtrace|stepping|in prepare)")
            self.assertEqual(process.stdout, "")

    def test_ways_to_name_the_recording(self):
        shutil.copy(self.home / "spe.data", self.home / "select")
        for arguments in [], ["-i", "spe.data"], ["--input=spe.data"], ["select"], ["./spe.data"]:
            self.assertEqual(self.launch("--list", "--noheader", *arguments, COUNT).stdout, f"{len(spe_truth())}\n")
        self.assertEqual(self.launch(".print hello").stdout, "hello\n")
        self.assertIn("compress_page", self.launch("--symfs=sysroot", "hot_function").stdout)

    def test_without_a_recording_it_prints_its_usage(self):
        for arguments in [], [COUNT]:
            process = subprocess.run([LAUNCHER, *arguments], cwd=self.scratch(), capture_output=True, text=True)
            self.assertEqual(process.returncode, 2)
            self.assertIn("Usage: armtrace", process.stderr)

    def test_html(self):
        self.assertEqual(self.launch("--html", "it's.html", "--symfs=sysroot", "etm.data").stdout, "")
        self.assertIn('"compress_page"', (self.home / "it's.html").read_text())
        self.assertIn("absent/", self.launch("--html=absent/page.html", status=1).stderr)

    def test_a_bundle_needs_no_options(self):
        self.launch("--symfs=sysroot", "spe.data", "SELECT armtrace_export('bundle', 'output=packed')")
        named = self.launch("--list", "--noheader", "packed", "SELECT count(symbol) FROM spe_record").stdout
        self.assertEqual(int(named), len(spe_truth()))

    def test_output_modes(self):
        for options, expected in [
                (["--tabs"], "a\nx\n"), (["-list"], "a\nx\n"), (["--quote", "--noheader"], "'x'\n"),
                (["--markdown"], "| a |\n|---|\n| x |\n"), (["--mode", "tcl"], '"a"\n"x"\n')]:
            self.assertEqual(self.launch(*options, "SELECT 'x' AS a").stdout, expected)
        # Newer shells lay the row out differently.
        self.assertIn(self.launch("--mode=html", "--noheader", "SELECT 'x' AS a").stdout,
                      ["<TR><TD>x</TD>\n</TR>\n", "<TR>\n<TD>x\n</TR>\n"])

    def test_a_report_by_name(self):
        expected = collections.Counter(row["symbol"] for row in spe_truth()).most_common()
        shown = box_rows(self.launch("--symfs=sysroot", "hot_function;", "hot_function LIMIT 1").stdout)
        self.assertCountEqual([(row[0], int(row[1])) for row in shown[1:-2]], expected)
        self.assertEqual(shown[-1][0], expected[0][0])

    def test_reports_are_presented_only_to_people(self):
        table = ("CREATE TABLE t AS SELECT 'void n::f<int>(int)' AS symbol, '/lib/a.so' AS binary, "
                 f"{signed(KERNEL_ADDRESS)} AS pc UNION ALL SELECT NULL, '/bin/stripped', NULL")
        self.assertEqual(box_rows(self.launch(table, "t").stdout)[1:],
                         [["n::f<…>", "a.so", hex(KERNEL_ADDRESS)], ["[unknown in stripped]", "stripped", ""]])
        self.assertEqual(json.loads(self.launch("--json", table, "t").stdout)[0],
                         {"symbol": "void n::f<int>(int)", "binary": "/lib/a.so", "pc": signed(KERNEL_ADDRESS)})

    def test_the_shell_lists_the_tables_and_leaves_the_users_alone(self):
        output = self.launch("--database=listed.db", "--list", ".tables", ".schema spe_record", COUNT,
                             "CREATE TABLE thread AS SELECT 'mine' AS own", "SELECT * FROM thread").stdout
        for expected in "hot_function", "total_latency INTEGER", f"n\n{len(spe_truth())}\n", "own\nmine\n":
            self.assertIn(expected, output)
        self.assertEqual(self.call("sqlite3", "listed.db", ".tables").stdout, "thread\n")

    def test_ending_the_launcher_ends_the_shell(self):
        endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
        with subprocess.Popen([LAUNCHER, ".system echo started", endless], cwd=self.home,
                              stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.kill()
            self.assertTrue(select.select([process.stdout], [], [], 30)[0], "the shell still holds the pipe")


class OnATerminal(PackageCase):
    def start(self, *arguments, columns=80):
        self.keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, self.keyboard)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        environment = {**ENVIRONMENT, "TERM": "dumb", "SQLITE_HISTORY": str(self.home / "history")}
        process = subprocess.Popen(["setsid", "--ctty", LAUNCHER, *arguments], cwd=self.home, env=environment,
                                   stdin=terminal, stdout=terminal, stderr=terminal)
        os.close(terminal)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def read(self, until=None):
        """Up to a text, or to the end."""
        output = b""
        while not until or until.encode() not in output:
            self.assertTrue(select.select([self.keyboard], [], [], 60)[0], output)
            try:
                output += os.read(self.keyboard, 65536)
            except OSError:
                self.assertIsNone(until, output)
                break
        return output.decode().replace("\r", "")

    def type(self, keys, until=PROMPT):
        os.write(self.keyboard, keys.encode())
        return self.read(until)

    def test_the_greeting_suggests_three_queries_that_work(self):
        for kind, report in ("spe", "memory_level"), ("etm", "call_graph"):
            self.start("--symfs=sysroot", f"{kind}.data")
            greeting = self.read(PROMPT)
            self.assertIn(f"{kind.upper()} trace", greeting)
            self.assertIn(report, greeting)
            queries = re.findall(r"^  (SELECT .*)", greeting, re.M)
            self.assertEqual(len(queries), 3)
            for query in queries:
                self.assertIn("│", self.type(query + "\n", until="\n" + PROMPT))

    def test_the_greeting_names_the_worst_problem(self):
        self.start("etm.data")
        self.assertRegex(self.read(PROMPT), r"\n(error|warning): .*/usr/bin/server")

    def test_a_trace_that_cannot_be_opened_gives_no_prompt(self):
        self.start("absent.data")
        self.assertEqual(self.read(), "armtrace: cannot open absent.data: No such file or directory\n")
        self.start("--threads=0", "spe.data")
        self.assertRegex(self.read(), r"\A(?!.*stepping).*threads=0.*\n\Z")

    def test_the_shell_survives_errors_and_interrupts(self):
        self.start()
        self.read(PROMPT)
        self.assertIn("no such column", self.type("SELECT nonsense;\n"))
        self.type("\x03", until="^C")
        self.type("SELECT 6 * 7;\n", until=" 42 ")

    def test_completion(self):
        self.start()
        self.read(PROMPT)
        self.type("SELECT * FROM contended_l\t", until="contended_line")
        self.type(" WHERE translation_lat\t", until="translation_latency")

    def test_reports_fit(self):
        long_name = f"CREATE TABLE t AS SELECT '{'space::' * 60}last(int)' AS symbol, 1 AS weight"
        for columns in 60, 80, 132:
            self.start("--symfs=sysroot", long_name, "t", "hot_function", "hot_instruction", "spe_record",
                       "annotate('sort_prices')", "armtrace_schema", columns=columns)
            output = self.read()
            self.assertLessEqual(max(map(len, output.splitlines())), columns)
            self.assertRegex(output, r"│ ….*::last +│ +1 ")
            self.assertIn("more columns would not fit", output)
            self.assertIn("the first 16 rows", output)
