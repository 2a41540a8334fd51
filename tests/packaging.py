"""Builds packages from a copy of the checkout, which is gone before they are used."""

import collections
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from fixtures.generator import truth_files
from tests.hosts import DATA_PYTHON
from tests.support import EXTENSION, RECORDINGS, ROOT, SYSROOT, TestCase

SPE_SQL = "SELECT symbol, count(*) FROM spe_record GROUP BY 1"
ETM_SQL = "SELECT to_symbol, count(*) FROM etm_branch WHERE kind = 'call' GROUP BY 1"
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "PIP_NO_CACHE_DIR": "1"}
KERNEL_ADDRESS = 0xffff800010081235


def spe_truth():
    return truth_files.read(RECORDINGS / "spe.data", "records")


def answers():
    """For a recording of each kind: its name, a query, and the emulator's counts."""
    branches = truth_files.read(RECORDINGS / "etm.data", "branches")
    return [("spe.data", SPE_SQL, collections.Counter(row["symbol"] for row in spe_truth())),
            ("etm.data", ETM_SQL,
             collections.Counter(row["to_symbol"] for row in branches if row["kind"] == "call"))]


def example(heading):
    """The first code block under a heading of the manual."""
    manual = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/install.md").read_text()
    return re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", manual, re.S)[1]


def execute(*command, cwd, env=None, status=0, **popen):
    popen.setdefault("stdin", None if "input" in popen else subprocess.DEVNULL)
    process = subprocess.run(list(map(str, command)), cwd=cwd, env={**ENVIRONMENT, **(env or {})},
                             capture_output=True, text=True, timeout=600, **popen)
    if process.returncode != status:
        raise AssertionError(f"{command} ended with {process.returncode}:\n{process.stdout}{process.stderr}")
    return process


@contextlib.contextmanager
def checkout():
    """The sources, with the objects already compiled."""
    with tempfile.TemporaryDirectory(prefix="armtrace-checkout-") as folder:
        copy = Path(folder, "armtrace")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build", ".git", "fixtures"))
        for name in "generated", "decoder", "ext":
            shutil.copytree(EXTENSION.parent / name, copy / "build" / name)
        shutil.copy2(EXTENSION, copy / "build")
        yield copy


class PackageCase(TestCase):
    """`home` is a user's folder with recordings and their sysroot."""

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="armtrace-home-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        shutil.copytree(SYSROOT, cls.home / "sysroot")
        for source, name in ("spe.data", "spe.data"), ("etm.data", "etm.data"), ("spe.data", "perf.data"):
            shutil.copy(RECORDINGS / source, cls.home / name)

    def call(self, *command, **keywords):
        return execute(*command, cwd=self.home, **keywords)

    def installed(self, path):
        if not path.exists():
            self.skipTest(f"{path.relative_to(ROOT)} is missing; .ci/packages installs it")
        return path

    def check_answers(self, ask):
        """`ask(trace, sql)` gives pairs of a symbol and its count."""
        for trace, sql, expected in answers():
            self.assertEqual({symbol: int(count) for symbol, count in ask(trace, sql)}, dict(expected), trace)


class PythonCase(PackageCase):
    @classmethod
    def pip_install(cls, package, **keywords):
        execute(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target",
                cls.home / "site", package, cwd=cls.home, **keywords)

    @classmethod
    def install_wheel(cls):
        with checkout() as source:
            execute("make", "wheel", f"PYTHON={sys.executable}", cwd=source)
            cls.wheel, = source.glob("build/dist/*.whl")
            cls.pip_install(cls.wheel)

    def python(self, script, *arguments, python=sys.executable):
        """What the script prints, as JSON."""
        return json.loads(self.call(python, "-c", textwrap.dedent(script), *arguments,
                                    env={"PYTHONPATH": str(self.home / "site")}).stdout)

    def data_python(self, script, *arguments):
        return self.python(script, *arguments, python=self.installed(DATA_PYTHON))
