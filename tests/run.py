"""Runs the Python tests, a class at a time on each core, and the check programs given with --unit.

    python3 -m tests.run [--unit PROGRAM]... [--without NAME]... [NAME]...

A NAME selects the tests whose id contains it. Where CI is set, a skip is a failure unless ALLOWED_SKIPS names it.
"""

import argparse
import collections
import os
import re
import shlex
import subprocess
import sys
import time
import unittest
from concurrent.futures import ProcessPoolExecutor

from tests.support import ROOT

SLOW_SECONDS = 20
# Patterns for "test id: reason", and why each may be skipped.
ALLOWED_SKIPS = {
    r": the corpus has no ": "the corpus is optional, and some of it is too large to pass around",
    r"test_limits.*: sanitizers and qemu ": "they reserve more address space than the cap; the plain run has this test",
    r"OpenCursorTest.*: Python cannot load": "Python has no sanitizer or emulator here; the plain run has this test",
    r"test_packages": ".ci/packages installs what these need, and then runs them with no skip allowed",
}


def is_allowed(test, reason):
    if os.environ.get("ARMTRACE_PACKAGES") and "test_packages" in test.id():
        return False
    return not os.environ.get("CI") or any(re.search(pattern, f"{test.id()}: {reason}") for pattern in ALLOWED_SKIPS)


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def run_class(ids):
    result = unittest.TestResult()
    started = time.monotonic()
    unittest.defaultTestLoader.loadTestsFromNames(ids).run(result)
    problems = result.failures + result.errors
    problems += [(test, f"skipped in CI: {reason}") for test, reason in result.skipped if not is_allowed(test, reason)]
    report = [f"FAILED {test.id()}\n{trace}" for test, trace in problems]
    report += [f"skipped {test.id()}: {reason}" for test, reason in result.skipped]
    if time.monotonic() - started > SLOW_SECONDS:
        report.append(f"slow {ids[0].rsplit('.', 1)[0]}: {time.monotonic() - started:.0f} s")
    failed = {getattr(test, "test_case", test).id() for test, _ in problems}
    skipped = {getattr(test, "test_case", test).id() for test, _ in result.skipped} - failed
    passed = max(result.testsRun - len(failed) - len(skipped), 0)
    return collections.Counter(passed=passed, failed=len(failed), skipped=len(skipped)), report


def run_unit(command):
    process = subprocess.run(shlex.split(command), capture_output=True, text=True)
    totals = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", process.stdout)
    checks, failures, errors = map(int, totals.groups()) if totals else (1, 1, 0)
    failed = max(failures + errors, process.returncode != 0)
    report = [f"FAILED {command}\n{process.stdout}{process.stderr}"] if failed else []
    return collections.Counter(passed=checks - failed, failed=failed), report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unit", action="append", default=[])
    parser.add_argument("--without", action="append", default=[])
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    loader = unittest.TestLoader()
    classes = collections.defaultdict(list)
    for test in flatten(loader.discover(str(ROOT / "tests"), top_level_dir=str(ROOT))):
        if any(name in test.id() for name in options.names or [""]):
            if not any(name in test.id() for name in options.without):
                classes[type(test)].append(test.id())
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    totals = collections.Counter()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(run_class, ids) for ids in classes.values()]
        jobs += [pool.submit(run_unit, command) for command in options.unit]
        for counts, report in (job.result() for job in jobs):
            totals += counts
            for line in report:
                print(line, flush=True)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
