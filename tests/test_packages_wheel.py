"""The wheel works in a root that has nothing but Debian's Python, on both architectures."""

import csv
import json
import os
import re
import shutil
import sys
import zipfile

from tests.packaging import PackageCase, execute
from tests.support import ROOT

ASK = """
import armtrace, json, sys
print(json.dumps(armtrace.connect(sys.argv[1], symfs="sysroot").execute(sys.argv[2]).fetchall()))
"""


class BareRoot:
    """`target` makes the wheel, and `architecture` and `machine` are Debian's and Linux's names."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.root = ROOT / f"build/bare-{cls.architecture}"
        execute("ext/packaging/debian-root", cls.architecture, cls.root, "python3", cwd=ROOT)
        execute("make", f"-j{os.cpu_count()}", cls.target, f"DIST={cls.home}", cwd=ROOT)
        cls.wheel, = cls.home.glob("*.whl")
        # The root has no pip. This one checks the wheel's tag as a Debian 12 of that machine would.
        execute(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "site", cls.wheel,
                *(f"--platform=manylinux_2_{minor}_{cls.machine}" for minor in range(17, 37)), cwd=cls.home)

    def inside(self, *arguments):
        """Runs the root's Python."""
        is_foreign = self.machine != os.uname().machine
        emulator = ["-q", shutil.which(self.require(f"qemu-{self.machine}-static"))] if is_foreign else []
        return self.call(self.require("proot"), *emulator, "-r", self.root, "-b", "/proc", "-b", "/dev/null",
                         "-b", f"{self.home}:/work", "-w", "/work", "/usr/bin/python3", *arguments,
                         env={"PYTHONPATH": "/work/site", "PYTHONDONTWRITEBYTECODE": "1"}).stdout

    def test_the_root_is_bare(self):
        self.assertEqual(self.inside("-c", "import os; print(os.uname().machine)").strip(), self.machine)
        for name in "libopencsd*", "libdw*", "libelf*":
            self.assertEqual(list(self.root.rglob(name)), [])
        self.assertFalse((self.root / "usr/bin/sqlite3").exists())

    def test_the_module(self):
        self.check_answers(lambda trace, sql: json.loads(self.inside("-c", ASK, trace, sql)))

    def test_the_command(self):
        self.check_answers(lambda trace, sql: csv.reader(
            self.inside("site/bin/armtrace", "--csv", "--noheader", "--symfs=sysroot", trace, sql).splitlines()))
        self.assertIn("│ compress_page", self.inside("site/bin/armtrace", "--symfs=sysroot", "hot_function"))

    def test_everything_bundled_has_its_licence(self):
        with zipfile.ZipFile(self.wheel) as wheel:
            names = wheel.namelist()
            listed = wheel.read("armtrace/licences/README.txt").decode()
        libraries = re.findall(r"(?m)^armtrace/(?:libraries|runtime)/(.*?)(?:-[0-9a-f]{8})?\.so", "\n".join(names))
        self.assertIn("libopencsd", libraries)
        for name in *libraries, "sqlite3", "libiberty":
            licence = re.search(rf"(?m)^{re.escape(name)}\S* +(\S+) +\S+=\S+$", listed)[1]
            self.assertIn(f"armtrace/licences/{licence}", names)
        self.assertIn("armtrace/licences/LGPL-3", names)


class Native(BareRoot, PackageCase):
    target, machine = "wheel", os.uname().machine
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[machine]


class Arm64(BareRoot, PackageCase):
    target, machine, architecture = "wheel-arm64", "aarch64", "arm64"
