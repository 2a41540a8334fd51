"""make install and make deb, and what they serve: the shell, the launcher and Node."""

import csv
import json
import os
import pty
import re
import shutil
import subprocess

from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from tests.hosts import NODE_MODULES, OLD_SQLITE
from tests.packaging import (ENVIRONMENT, KERNEL_ADDRESS, PackageCase, checkout, example, execute,
                             spe_truth)
from tests.support import signed

COUNT = "SELECT count(*) AS n FROM spe_record"


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


class SystemWide(PackageCase):
    def check_bare_load(self, root):
        """The loader searches the extension's folder, which stands in for the real one here."""
        folder = next(root.rglob("armtrace.so")).parent
        searched = self.call("ld.so", "--help").stdout
        self.assertIn(f"/{folder.relative_to(root)} (system search path)", searched)
        self.check_answers(lambda trace, sql: csv.reader(self.call(
            "sqlite3", "-init", os.devnull, "-csv", ":memory:", ".load armtrace",
            f"SELECT armtrace_open('{trace}', 'symfs=sysroot')", sql,
            env={"LD_LIBRARY_PATH": str(folder)}).stdout.splitlines()[1:]))

    def test_install_and_uninstall(self):
        root = self.scratch() / "staging area"
        with checkout() as source:
            advice = execute("make", "-s", "install", f"DESTDIR={root}", cwd=source).stdout
        self.assertIn(".load armtrace\n", advice)
        self.assertEqual(files_under(root), ["armtrace", "armtrace.1", "armtrace.so"])
        self.assertNotIn(str(root), (root / "usr/bin/armtrace").read_text())
        self.check_bare_load(root)
        with checkout() as source:
            execute("make", "uninstall", f"DESTDIR={root}", cwd=source)
        self.assertEqual(files_under(root), [])

    def test_deb(self):
        self.require("dpkg-shlibdeps")
        root = self.scratch()
        with checkout() as source:
            execute("make", "deb", cwd=source)
            package = shutil.copy(next(source.glob("build/dist/*.deb")), self.home)
        self.call("dpkg", "-x", package, root)
        self.assertEqual(files_under(root), ["armtrace", "armtrace.1.gz", "armtrace.so", "copyright"])
        depends = self.call("dpkg-deb", "-f", package, "Depends").stdout
        for name in "libopencsd", "libdw1", "libzstd1", "sqlite3 (>= 3.38)":
            self.assertIn(name, depends)
        self.check_bare_load(root)


class UnderPrefix(PackageCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.home / "my prefix"
        with checkout() as source:
            advice = execute("make", "-s", "install", f"PREFIX={cls.prefix}", cwd=source).stdout
        cls.load = advice.splitlines()[-1].strip()
        cls.launcher = cls.prefix / "bin/armtrace"

    def launch(self, *arguments, **keywords):
        return self.call(self.launcher, *arguments, **keywords)

    def test_the_advice_loads_it(self):
        output = self.call("sqlite3", "-init", os.devnull, ":memory:", self.load, COUNT)
        self.assertEqual(int(output.stdout), len(spe_truth()))

    def test_an_old_sqlite_is_told_so(self):
        process = self.call(self.installed(OLD_SQLITE), ":memory:", self.load, status=1)
        self.assertRegex(process.stderr, r"armtrace needs SQLite 3\.38 or newer; this is 3\.[0-3]")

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
                (["-"], 2, "give the SQL")]:
            process = self.launch(*arguments, status=status, start_new_session=True)
            self.assertIn(message, process.stderr)
            self.assertEqual(process.stdout, "")

    def on_a_terminal(self, trace, typed, status):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, typed.encode() + b".quit\n")
        return self.launch("--symfs=sysroot", trace, stdin=terminal, status=status,
                           env={"SQLITE_HISTORY": str(self.home / "history")}).stdout

    def test_the_shell_suggests_queries_that_work(self):
        for kind, other in ("spe", "etm"), ("etm", "spe"):
            output = self.on_a_terminal(f"{kind}.data", "SELECT nonsense;\nSELECT 6 * 7;\n", status=1)
            self.assertIn(f"{kind.upper()} trace", output)
            self.assertIn("│ 42 ", output)
            self.assertIn(f"FROM {kind}_", output)
            self.assertNotIn(f"FROM {other}_", output)
            self.launch("--symfs=sysroot", f"{kind}.data", *re.findall(r"^  (SELECT .*)", output, re.M))
        self.assertNotIn("Try:", self.on_a_terminal("absent.data", "", status=1))

    def test_the_manual_has_every_option_of_the_help(self):
        options = set(re.findall(r"--[a-zA-Z]+", self.launch("--help").stdout))
        manual = self.call(self.require("man"), "--warnings", "-l", self.prefix / "share/man/man1/armtrace.1")
        self.assertIn("--csv", options)
        self.assertEqual(options, set(re.findall(r"--[a-zA-Z]+", manual.stdout)))
        self.assertEqual(manual.stderr, "")

    def node(self, script, *arguments):
        """Runs the manual's example, then a script."""
        env = {**ENVIRONMENT, "NODE_PATH": str(self.installed(NODE_MODULES)),
               "LD_LIBRARY_PATH": str(next(self.prefix.rglob("armtrace.so")).parent)}
        return self.call("node", "-e", example("Node") + script, *arguments, env=env).stdout.splitlines()

    def test_node(self):
        self.check_answers(lambda trace, sql: csv.reader(self.node("""
            db.prepare("SELECT armtrace_open(?, 'symfs=sysroot')").get(process.argv[1]);
            for (const row of db.prepare(process.argv[2]).raw().iterate()) console.log(row.join());
            """, trace, sql)))

    def test_node_addresses_are_bigints(self):
        lines = self.node(f"""
            console.log(db.prepare("SELECT armtrace_address('{KERNEL_ADDRESS:#x}')").pluck().get());
            for (const row of rows) console.log(row.data_address);""")
        self.assertEqual(lines[0], f"{signed(KERNEL_ADDRESS)}n")
        self.assertCountEqual(lines[1:], [row["data_address"] + "n" if row["data_address"] else "null"
                                          for row in spe_truth()])
