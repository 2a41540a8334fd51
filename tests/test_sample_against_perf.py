"""Real recordings, from the corpus or made on the spot, read by armtrace and by perf."""

import csv
import os
import re
import subprocess
import time
from collections import Counter, defaultdict

from tests import support
from tests.support import signed

SAMPLE = re.compile(r"(\d+) [0-9a-fx]+ \[0x[0-9a-f]+\]: PERF_RECORD_SAMPLE\(.*?\): (-?\d+)/(-?\d+): (\w+) "
                    r"period: (\d+) addr: (\w+)")
FRAME = re.compile(r"\.{5} *\d+: ([0-9a-f]{16})$")
BRANCH = re.compile(r"\.{5} *\d+: ([0-9a-f]{16}) -> ([0-9a-f]{16}) (\d+) cycles (M?)")
REGISTER = re.compile(r"\.{4} (\w+) +0x([0-9a-f]+)$")
SCRIPT_LINE = re.compile(r"(-?\d+)/(-?\d+) +(\d+)\.(\d+): +([0-9a-f]+) \((.*)\)$")
BUSY = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; ls / >/dev/null"]


def address(text):
    return signed(int(text, 16))


def perf_script(path, *arguments):
    return subprocess.run(["perf", "script", "-f", "-i", path, *arguments], capture_output=True, text=True,
                          errors="replace", check=True, env={**os.environ, "DEBUGINFOD_URLS": ""}).stdout


def dumped_samples(path):
    """Each sample of perf's raw dump, as (fields, frames, branches, registers)."""
    samples = []
    for text in perf_script(path, "-D", "-G", "-F", "tid").split("\n\n"):
        if not (head := SAMPLE.search(text)):
            continue
        lines = text[head.end():].splitlines()
        frames = [address(m[1]) for m in map(FRAME.match, lines) if m]
        branches = [(address(m[1]), address(m[2]), int(m[3]), bool(m[4]))
                    for m in map(BRANCH.match, lines) if m]
        registers = [(m[1].lower(), address(m[2])) for m in map(REGISTER.match, lines) if m]
        if "ABI 32-bit" in text and "x30" not in text and "x29" in text:  # perf keeps the 64-bit names
            names = [f"r{number}" for number in range(11)] + ["fp", "ip", "sp", "lr"]
            registers = [*zip(names, (value for _, value in registers)), registers[-1]]
        fields = (int(head[1]), int(head[2]), int(head[3]), address(head[4]), int(head[5]), address(head[6]))
        samples.append((fields, tuple(pc for pc in frames if not -4096 < pc < 0), tuple(branches),
                        tuple(registers)))
    return samples


def our_samples(path):
    samples, *lists = support.queries(path, [
        "SELECT id, time_ns, pid, tid, pc, period, ifnull(data_address, 0) FROM sample",
        "SELECT sample_id, pc FROM sample_frame WHERE found_by = 'recorded'",
        "SELECT sample_id, ifnull(from_pc, 0), ifnull(to_pc, 0), ifnull(cycles, 0), mispredicted IS 1"
        " FROM sample_branch",
        "SELECT sample_id, name, value FROM sample_register"])
    parts = [defaultdict(list) for _ in lists]
    for part, rows in zip(parts, lists):
        for owner, *values in rows:
            part[owner].append(tuple(values) if values[1:] else values[0])
    return [(row[1:], *(tuple(part[row[0]]) for part in parts)) for row in samples]


class Comparison(support.TestCase):
    def assertSamplesAsPerf(self, path, perf_path=None):
        ours = sorted(our_samples(path))
        self.assertTrue(ours)
        self.assertRows(ours, sorted(dumped_samples(perf_path or path)))
        return ours

    def assertBinariesAsPerf(self, path):
        """For user space. perf keeps mappings across exec, and has names of its own for anonymous ones."""
        lines = perf_script(path, "--ns", "-G", "-F", "pid,tid,time,ip,dso").splitlines()
        theirs = {(int(m[1]), int(m[2]), int(m[3] + m[4]), address(m[5])): m[6]
                  for m in map(SCRIPT_LINE.search, lines) if m}
        rows = support.query(path, "SELECT pid, tid, time_ns, pc, binary FROM sample WHERE mode = 'user'")
        expected = [(*row[:4], theirs[row[:4]]) for row in rows]
        files = [index for index, row in enumerate(expected) if re.match("/(?!tmp/perf-)", row[4])]
        self.assertRows([rows[index] for index in files], [expected[index] for index in files])


class CorpusTest(Comparison):
    def recordings(self, counted_by=""):
        with self.corpus("perf/expected.tsv").open() as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if counted_by in row["counted_by"]]
        self.assertTrue(rows)
        return [(self.corpus("perf") / row["file"], row) for row in rows]

    def test_counts(self):
        for path, expected in self.recordings():
            with self.subTest(path.name):
                counts = support.query(path, """SELECT (SELECT count(*) FROM sample),
                    (SELECT value FROM trace_info WHERE key = 'mmap_records'),
                    (SELECT count(*) FROM diagnostic WHERE kind != 'lost_records' AND kind NOT LIKE 'stack%'
                        AND unit IS NOT 'rows')""")
                self.assertEqual(counts, [(int(expected["sample_records"]), expected["mmap_records"], 0)])

    def test_samples_chains_branches_and_registers(self):
        self.require("perf")
        for path, _ in self.recordings("perf 6.1"):
            with self.subTest(path.name):
                self.assertSamplesAsPerf(path)

    def test_binaries(self):
        self.require("perf")
        for path, _ in self.recordings("perf 6.1"):
            if not path.name.startswith("simpleperf"):
                with self.subTest(path.name):
                    self.assertBinariesAsPerf(path)

    def test_events_told_apart_by_id(self):
        self.require("perf")
        path = self.corpus("perf/arm-perf3.4-six-events.data")
        theirs = Counter(name.rstrip(":") for name in perf_script(path, "-F", "event").split())
        self.assertEqual(dict(support.query(path, "SELECT event, count(*) FROM sample GROUP BY 1")), theirs)

    def test_memory_samples(self):
        self.require("perf")
        path = self.corpus("perf/x86_64-perf5.17-mem-weight-struct.data")
        levels = {"LFB": "fill_buffer", "L1": "l1d", "L2": "l2", "L3": "l3"}
        theirs = re.findall(r"(\w+) \|OP LOAD\|LVL (\w+).* (\d+)$",
                            perf_script(path, "-F", "data_src,weight"),
                            re.MULTILINE)
        self.assertCountEqual(support.query(path, "SELECT data_source_raw, memory_level, weight FROM sample"),
                              [(int(raw, 16), levels[level], int(weight)) for raw, level, weight in theirs])

    def test_context_switches(self):
        """The values are those of perf script --show-switch-events."""
        rows = support.query(self.corpus("perf/x86_64-linux4.14-switch-namespaces.data"),
                             "SELECT tid, time_ns, direction FROM context_switch")
        self.assertEqual(rows, [(5969, 1056482247756146, "out"), (5969, 1056482248805312, "in")])

    def test_embedded_symbols_name_most_samples(self):
        for name in ("arm64-app-file-apk", "arm64-offcpu-file2", "x86_64-old-file-symbols"):
            with self.subTest(name):
                [(named, total)] = support.query(self.corpus(f"perf/simpleperf-{name}.data"),
                                                 "SELECT count(symbol), count(*) FROM sample")
                self.assertGreater(named, 0.95 * total)


class LiveTest(Comparison):
    def setUp(self):
        self.require("perf")
        self.path = self.scratch() / "perf.data"

    def command(self, *options):
        return ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-g", *options, "--", *BUSY]

    def record(self, *options):
        process = subprocess.run(self.command("-o", self.path, *options), capture_output=True, text=True)
        self.assertEqual(process.returncode, 0, process.stderr)
        return self.path

    def test_plain_with_registers(self):
        samples = self.assertSamplesAsPerf(self.record("--user-regs", "--intr-regs"))
        self.assertTrue(all(frames and registers for _, frames, _, registers in samples))
        self.assertBinariesAsPerf(self.path)

    def test_compressed(self):
        self.assertSamplesAsPerf(self.record("-z"))

    def test_threads(self):
        self.assertSamplesAsPerf(self.record("--threads"))

    def test_pipe(self):
        self.record()
        self.path.write_bytes(subprocess.run(self.command("-o", "-"), capture_output=True, check=True).stdout)
        self.assertSamplesAsPerf(self.path)

    def test_wall_time(self):
        before = time.time_ns()
        self.record("-k", "monotonic")
        after = time.time_ns()
        [(first, last)] = support.query(
            self.path,
            "SELECT armtrace_wall_time(min(time_ns)), armtrace_wall_time(max(time_ns)) FROM sample")
        self.assertTrue(before < first < last < after, (before, first, last, after))
