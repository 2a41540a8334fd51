"""Faults and concurrency, through the C program in tests/host."""

import gzip
import lzma
import os
import shlex
import subprocess
import zipfile
from pathlib import Path

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.program.elf_writer import core

from . import support
from .symbol_support import BASE, NOP, PID, put, recording, sample, tiny_elf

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
    ("crash-etm", "SELECT l.elf_address, f.symbol, f.source_line, status FROM binary "
                  "JOIN line l USING (binary), inline_frame(l.binary, l.elf_address) f", {}),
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
                self.assertEqual(done.returncode, 0, done.stdout[-10:] + done.stderr)
                self.assertNotIn("runtime error:", done.stderr)


class Faults(HostCase):
    def test_allocations(self):
        self.play("allocations", SMALL_JOBS, threads=1)

    def test_unpacking_and_text_symbols(self):
        folder, kernel, image = self.scratch(), 0xffff_8000_0000_0000, tiny_elf("_Z4worki")
        put(folder / "a.xz", lzma.compress(image))
        put(folder / "b.gz", gzip.compress(image))
        with zipfile.ZipFile(folder / "c.apk", "w") as archive:
            archive.writestr("c.so", image, zipfile.ZIP_DEFLATED)
        put(folder / "d", "not ELF")
        items = [records.kernel_mmap(kernel, 0x1000), sample(kernel)]
        for number, path in enumerate(["a.xz", "b.gz", "c.apk!/c.so", "d", "e", None]):
            start = BASE + number * 0x10000
            items += [records.mmap2(Who(PID, PID), start, 0x2000, f"{folder}/{path}" if path else "//anon"),
                      sample(start + 0x1000)]
        recording(*items).write_kcore(folder / "mixed.data", core({kernel: NOP}), f"{kernel:x} T _text\n")
        put(folder / "mixed.data" / f"perf-{PID}.map", f"{BASE + 0x51000:x} 10 jitted\n")
        job = (folder / "mixed", "SELECT symbol, armtrace_read(pid, pc, 4), status, rejected "
                                 "FROM sample JOIN binary USING (binary)", {})
        names = support.query(folder / "mixed.data", "SELECT symbol FROM sample")
        self.assertEqual([name for name, in names],
                         ["_text", *["work(int)"] * 3, None, None, "jitted"])
        self.play("allocations", [job], threads=1)
        self.play("reads", [job], threads=1)

    def test_allocations_in_workers(self):
        self.play("allocations", [("twins-spe", f"SELECT {PLACE} FROM spe_record", {}),
                                  ("twins-spe", "SELECT source_line, count(*) FROM spe_record GROUP BY 1", {}),
                                  ("sharing-etm", "SELECT symbol, sum(count) FROM etm_block GROUP BY 1", {})],
                  threads=3)

    def test_reads(self):
        self.play("reads", SMALL_JOBS, threads=2)

    def test_thread_starts(self):
        self.play("thread-starts", LARGER_JOBS[:3], threads=4)


class Concurrency(HostCase):
    def test_connections_on_many_threads(self):
        self.play("threads", LARGER_JOBS, threads=3)

    def test_closing_with_cursors_open(self):
        self.play("close", LARGER_JOBS, threads=3)

    def test_interrupt_and_progress_handler(self):
        self.play("interrupt", LARGER_JOBS, threads=3)

    def test_fork(self):
        self.play("fork", LARGER_JOBS, threads=3)
