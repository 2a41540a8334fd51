"""Faults and concurrency, through the C program in tests/host."""

import os
import shlex
import subprocess
from pathlib import Path

from . import support

HOST = shlex.split(os.environ.get("ARMTRACE_HOST", str(support.EXTENSION.with_name("host"))))
PLACE = "id, pc, symbol, source_file, source_line"
BRANCHES = "SELECT id, from_symbol, to_source_line, kind, time_ns FROM etm_branch"
SMALL_JOBS = [
    ("shapes-etm", BRANCHES, {}),
    ("crash-etm", BRANCHES, {"decoder": "opencsd"}),
    ("crash-etm", "SELECT id, stack, instructions FROM etm_call", {}),
    ("crash-etm", "SELECT from_symbol, to_symbol, count FROM etm_edge", {}),
    ("before-spe", f"SELECT {PLACE}, data_symbol FROM spe_record", {}),
    ("before-spe", "SELECT symbol, count(*), sum(total_latency) FROM spe_record GROUP BY 1", {}),
    ("crash-etm", "SELECT l.elf_address, f.symbol, f.source_line, status FROM binary JOIN line l USING "
     "(binary), "
                  "inline_frame(l.binary, l.elf_address) f", {}),
]
LARGER_JOBS = [
    ("etm", BRANCHES, {}),
    ("etm", BRANCHES, {"decoder": "opencsd"}),
    ("spe", f"SELECT {PLACE}, data_symbol FROM spe_record", {}),
    ("twins-spe", "SELECT a.id, b.symbol FROM spe_record a JOIN spe_record b ON b.id = a.id", {}),
]


class HostCase(support.TestCase):
    def play(self, scenario, jobs, threads):
        if not Path(HOST[-1]).exists():
            self.skipTest("the host program is built by make test")
        for name, sql, options in jobs:
            with self.subTest(name=name, sql=sql, **options):
                opening = support.open_sql(support.RECORDINGS / f"{name}.data", symfs=support.SYSROOT,
                                           threads=threads, **options)
                done = subprocess.run([*HOST, scenario, support.EXTENSION, opening, sql], capture_output=True,
                                      text=True, timeout=900, env={**os.environ, "DEBUGINFOD_URLS": ""})
                self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout[-10:] + done.stderr)


class Faults(HostCase):
    def test_allocations(self):
        self.play("allocations", SMALL_JOBS, threads=1)

    def test_allocations_in_workers(self):
        self.play("allocations", [("twins-spe", f"SELECT {PLACE} FROM spe_record", {})], threads=3)

    def test_reads(self):
        self.play("reads", SMALL_JOBS, threads=2)

    def test_thread_starts(self):
        self.play("thread-starts", LARGER_JOBS[:3], threads=4)


class Concurrency(HostCase):
    def test_connections_on_many_threads(self):
        self.play("threads", LARGER_JOBS, threads=3)

    def test_closing_with_cursors_open(self):
        self.play("close", LARGER_JOBS[:3], threads=3)

    def test_interrupt_and_progress_handler(self):
        self.play("interrupt", LARGER_JOBS, threads=3)

    def test_fork(self):
        self.play("fork", LARGER_JOBS, threads=3)
