"""make install and make deb, and what they serve: the shell, the launcher and Node."""

import csv
import os
import re
import shutil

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
        self.assertNotIn(bytes(root), (root / "usr/bin/armtrace").read_bytes())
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

    def test_the_command_finds_its_extension(self):
        self.check_answers(lambda trace, sql: csv.reader(
            self.launch("--csv", "--noheader", "--symfs", "sysroot", trace, sql).stdout.splitlines()))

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
