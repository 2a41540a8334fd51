"""Runs SQL in a real sqlite3 shell with the extension loaded.

ARMTRACE_SQLITE is the shell's command line, so the same tests serve sanitizers, other SQLite versions and
qemu. ARMTRACE_EXTENSION is the library, and ARMTRACE_CORPUS the optional folder of outside recordings.
ARMTRACE_THREADS is the number of threads for tests that do not choose one.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECORDINGS = ROOT / "fixtures/recordings"
SYSROOT = ROOT / "fixtures/sysroot"
EXTENSION = Path(os.environ.get("ARMTRACE_EXTENSION", ROOT / "build/armtrace.so")).resolve()
SHELL = shlex.split(os.environ.get("ARMTRACE_SQLITE", "sqlite3"))
CORPUS = Path(os.environ.get("ARMTRACE_CORPUS", ROOT.parent / "shared/corpus"))


class QueryError(Exception):
    """SQL failed in the ordinary way. A crash or a sanitizer's report is an AssertionError instead."""


def quote(text):
    return "'" + str(text).replace("'", "''") + "'"


def signed(address):
    return address - (1 << 64) if address >> 63 else address


def open_sql(trace, **options):
    """A statement that opens a trace and prints nothing. A list repeats its option."""
    if "ARMTRACE_THREADS" in os.environ:
        options.setdefault("threads", os.environ["ARMTRACE_THREADS"])
    pairs = [(key, item) for key, value in options.items()
             for item in (value if isinstance(value, list) else [value])]
    arguments = [quote(trace)] + [quote(f"{key}={value}") for key, value in pairs]
    return f"SELECT 1 WHERE armtrace_open({', '.join(arguments)}) IS NULL;"


def shell(script, database=":memory:", env=None, bail=True, timeout=300, **popen):
    """Runs a script after loading the extension, and returns the finished process."""
    environment = {**os.environ, "DEBUGINFOD_URLS": "", **(env or {})}
    command = [*SHELL, "-init", "/dev/null", "-batch", *(["-bail"] if bail else []), str(database)]
    process = subprocess.run(command, input=f".load {quote(EXTENSION)}\n{script}\n", env=environment,
                             capture_output=True, text=True, errors="surrogateescape", timeout=timeout,
                             **popen)
    if process.returncode not in (0, 1) or "Sanitizer" in process.stderr or "runtime error:" in process.stderr:
        raise AssertionError(f"the shell ended with status {process.returncode}:\n{process.stderr}")
    return process


def results(statements, **keywords):
    """The rows of each statement, as a list of lists of tuples."""
    script = ".mode json\n" + "".join(f"{sql.rstrip(';')};\n.print --\n" for sql in statements)
    process = shell(script, **keywords)
    if process.returncode:
        raise QueryError(process.stderr)
    outputs = ("\n" + process.stdout).split("\n--")[:-1]
    return [json.loads(output.strip() or "[]", object_pairs_hook=lambda pairs: tuple(v for _, v in pairs))
            for output in outputs]


def queries(trace, statements, **options):
    return results([open_sql(trace, **options), *statements])[1:]


def query(trace, sql, **options):
    return queries(trace, [sql], **options)[0]


class TestCase(unittest.TestCase):
    maxDiff = 2000

    def scratch(self):
        """A new folder that lasts for this test."""
        folder = Path(tempfile.mkdtemp(prefix="armtrace-test-"))
        self.addCleanup(shutil.rmtree, folder)
        return folder

    def corpus(self, name):
        if not (CORPUS / name).exists():
            self.skipTest(f"the corpus has no {name}")
        return CORPUS / name

    def require(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")
        return program

    def assertRows(self, actual, expected, label=""):
        """Like assertEqual, but names the first difference instead of diffing long lists."""
        for index, (got, wanted) in enumerate(zip(actual, expected)):
            self.assertEqual(got, wanted, f"{label} row {index}")
        self.assertEqual(len(actual), len(expected), f"{label} row count")
