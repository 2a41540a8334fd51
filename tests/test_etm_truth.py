"""ETM rows against the emulator's truth, through both decoders and with any number of threads."""

import collections
import subprocess
import sys
from dataclasses import replace

from fixtures.generator import truth_files
from fixtures.generator.etm import recording as etm
from fixtures.generator.program import truth
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from tests.support import RECORDINGS, ROOT, SYSROOT, TestCase, queries, query

WAYS = [{"threads": 1}, {"threads": 4}, {"decoder": "opencsd"}]
BRANCHES = """SELECT stream, pid, tid, from_pc, to_pc, kind, indirect, from_symbol, to_symbol FROM etm_branch
              WHERE kind NOT IN ('gap', 'exception')"""
RANGES = "SELECT stream, tid, pc, last_pc, instructions, taken FROM etm_range"
SERIOUS_GAPS = "SELECT reason FROM etm_branch WHERE reason NOT IN ('trace_on', 'trace_end')"


def by_stream(rows):
    """Each stream's rows in order, whatever the streams are called."""
    streams = collections.defaultdict(list)
    for stream, *row in rows:
        streams[stream].append(tuple(row))
    return sorted(streams.values(), key=lambda stream: (len(stream), str(stream[0]), str(stream[-1])))


def read(recording, table, *columns):
    def value(text):
        return int(text) if text.lstrip("-").isdigit() else text or None
    return [tuple(value(row[column]) for column in columns) for row in truth_files.read(recording, table)]


class Streams(TestCase):
    def assertStreams(self, actual, expected, label):
        actual, expected = by_stream(actual), by_stream(expected)
        self.assertEqual(len(actual), len(expected), label)
        for got, wanted in zip(actual, expected):
            self.assertRows(got, wanted, label)

    def check_recording(self, recording, sysroot):
        branches = read(recording, "branches", "cpu", "pid", "tid", "from_pc", "to_pc", "kind", "indirect",
                        "from_symbol", "to_symbol")
        ranges = read(recording, "ranges", "cpu", "tid", "pc", "last_pc", "instructions", "taken")
        # The truth names an address by any of its aliases, so only the committed programs' names are compared.
        width = 9 if sysroot == SYSROOT else 7
        for way in WAYS:
            found = queries(recording, [BRANCHES, RANGES, SERIOUS_GAPS], symfs=sysroot, **way)
            label = f"{recording.name} {way}"
            self.assertStreams([row[:width] for row in found[0]], [row[:width] for row in branches], label)
            self.assertStreams(found[1], ranges, label)
            self.assertEqual(found[2], [], label)

    def calls(self, recording, sysroot):
        """Ours and the true ones, as sorted (complete, tid, depth, instructions)."""
        expected = read(recording, "calls", "entry", "exit", "tid", "depth", "instructions")
        found = query(recording, "SELECT complete, tid, depth, instructions FROM etm_call", symfs=sysroot)
        return sorted(found), sorted((int(entry != "start" and left in ("return", "tail")), *row)
                                     for entry, left, *row in expected)


class Committed(Streams):
    def test_branches_and_ranges(self):
        for recording in sorted(RECORDINGS.glob("*etm.data")):
            self.check_recording(recording, SYSROOT)

    def test_call_trees(self):
        for recording in sorted(RECORDINGS.glob("*etm.data")):
            found, expected = self.calls(recording, SYSROOT)
            # The crash comes right after a return, which the emulator's log does not show as ending its call.
            first = int(recording.name == "crash-etm.data")
            self.assertRows(sorted(row[first:] for row in found), sorted(row[first:] for row in expected))

    def test_call_names_links_and_durations(self):
        recording = RECORDINGS / "shapes-etm.data"
        calls, orphans, miscounted = queries(recording, [
            "SELECT symbol, depth, instructions, duration_ns FROM etm_call",
            """SELECT c.id FROM etm_call c LEFT JOIN etm_call p ON p.id = c.parent_id
               WHERE c.stack IS NOT coalesce(p.stack || ';', '') || c.symbol""",
            """SELECT c.id FROM etm_call c WHERE c.complete AND NOT c.migrated AND c.instructions <>
               (SELECT sum(instructions) FROM etm_branch b WHERE b.id > c.id AND b.id <= c.end_id)"""],
            symfs=SYSROOT)
        expected = read(recording, "calls", "symbol", "depth", "instructions", "start_ns", "end_ns")
        self.assertRows(sorted(row[:3] for row in calls), sorted(row[:3] for row in expected))
        longest = max(end - start for *_, start, end in expected)
        self.assertAlmostEqual(max(row[3] for row in calls), longest, delta=longest / 100)
        self.assertEqual((orphans, miscounted), ([], []))

    def test_counted_tables_and_instructions(self):
        recording = RECORDINGS / "twins-etm.data"
        edges, blocks, instructions, total = queries(recording, [
            "SELECT pid, from_pc, to_pc, kind, count FROM etm_edge WHERE kind NOT IN ('gap', 'exception')",
            "SELECT pid, pc, last_pc, sum(count), sum(taken_count) FROM etm_block GROUP BY 1, 2, 3",
            "SELECT stream, tid, pc FROM etm_instruction",
            "SELECT sum(instructions) FROM etm_branch"], symfs=SYSROOT)
        true_edges = collections.Counter(read(recording, "branches", "pid", "from_pc", "to_pc", "kind"))
        self.assertEqual({row[:4]: row[4] for row in edges}, true_edges)
        ranges = read(recording, "ranges", "cpu", "pid", "tid", "pc", "last_pc", "taken")
        runs = collections.Counter((pid, pc, last) for _, pid, _, pc, last, _ in ranges)
        taken = collections.Counter((pid, pc, last) for _, pid, _, pc, last, taken in ranges if taken)
        self.assertEqual({row[:3]: row[3:] for row in blocks}, {key: (runs[key], taken[key]) for key in runs})
        executed = [(cpu, tid, at) for cpu, _, tid, pc, last, _ in ranges for at in range(pc, last + 4, 4)]
        self.assertStreams(instructions, executed, "instructions")
        self.assertEqual(total, [(len(executed),)])
        counted = query(recording, "SELECT pc, count(*) FROM etm_instruction GROUP BY 1", symfs=SYSROOT)
        self.assertEqual(dict(counted), collections.Counter(pc for *_, pc in executed))

    def test_counting_window(self):
        recording = RECORDINGS / "etm.data"
        (since, until, tid), = query(recording, "SELECT min(time_ns) + 9000, max(time_ns) - 50000, max(tid) "
                                                "FROM etm_branch", symfs=SYSROOT)
        counted, listed, other = queries(recording, [
            f"SELECT sum(count) FROM etm_edge(NULL, {since}, {until}, {tid})",
            f"SELECT count(*) FROM etm_branch WHERE +time_ns >= {since} AND +time_ns < {until}",
            f"SELECT count(*) FROM etm_edge WHERE only_tid = {tid + 1}"], symfs=SYSROOT)
        self.assertEqual((counted, other), (listed, [(0,)]))

    def test_times_are_near_the_truth(self):
        recording = RECORDINGS / "etm.data"
        found = query(recording, "SELECT time_ns, time_estimated FROM etm_branch "
                                 "WHERE kind NOT IN ('gap', 'exception') ORDER BY time_ns", symfs=SYSROOT)
        expected = sorted(read(recording, "branches", "time_ns"))
        errors = [(abs(time - true), estimated) for (time, estimated), (true,) in zip(found, expected)]
        self.assertEqual({error for error, estimated in errors if not estimated}, {0})
        self.assertLess(max(errors)[0], 4000, "the model's timestamps are 4 µs apart")

    def test_exceptions_by_name(self):
        rows = query(RECORDINGS / "crash-etm.data", "SELECT exception, from_symbol, time_ns FROM etm_branch "
                     "WHERE kind = 'exception' ORDER BY id DESC LIMIT 1", symfs=SYSROOT)
        self.assertEqual(rows, [("data_fault", "read_setting", None)])


class ThroughLibc(Streams):
    def test_static_dynamic_and_unwinding(self):
        self.require("aarch64-linux-gnu-g++")
        self.require("qemu-aarch64")
        folder = ROOT / "build/libc-recordings"
        if not (folder / "done").exists():
            subprocess.run([sys.executable, "-m", "fixtures.generator", "libc", folder], cwd=ROOT, check=True)
            (folder / "done").touch()
        for name in "static", "dynamic":
            self.check_recording(folder / f"{name}-etm.data", folder / "sysroot")
        # Where libc falls from one function into the next, the truth is as arbitrary as any other answer.
        found, expected = self.calls(folder / "unwind-etm.data", folder / "sysroot")
        self.assertRows([row for row in found if not row[0]], [row for row in expected if not row[0]])


class RandomPrograms(Streams):
    def check(self, seed, instructions, options, quantum):
        folder = self.scratch()
        names_threads = options.unit.thread_id is not None or options.per_thread
        executions = [RandomProgram(seed + 1000 * n).execute(instructions, seed, pid=1000 + n)
                      for n in range(2 if names_threads else 1)]
        for execution in executions:
            execution.process.install(folder)
        slices = schedule(executions, cpus=(2, 5), quantum=quantum, migrate=True, seed=seed)
        recording = etm.record(slices, options).write(folder / "perf.data")
        expected = [(row.tid if options.per_thread else row.cpu, row.pid, row.tid, *row[4:])
                    for row in truth.branches(slices)]
        everything = []
        for way in WAYS:
            branches, gaps, backwards, rows, replaced, total = queries(recording, [
                BRANCHES, SERIOUS_GAPS,
                """SELECT 1 FROM (SELECT time_ns - lag(time_ns) OVER (PARTITION BY stream ORDER BY id) AS step
                   FROM etm_branch) WHERE step < 0""",
                "SELECT id, time_ns, from_pc, to_pc, kind, reason, instructions, cycles FROM etm_branch",
                "SELECT id FROM etm_branch WHERE timestamp IS NOT NULL AND time_estimated",
                "SELECT sum(instructions) FROM etm_branch"], symfs=folder, **way)
            self.assertStreams(branches, expected, f"seed {seed} {way}")
            self.assertEqual((gaps, backwards, replaced), ([], [], []), f"seed {seed} {way}")
            self.assertEqual(total, [(sum(len(execution.pcs) for execution in executions),)])
            everything.append(rows)
        for rows in everything[1:]:
            self.assertRows(rows, everything[0], f"seed {seed}")
        return recording


class RandomEncodings(RandomPrograms):
    def test_encodings_and_cuts(self):
        for seed in range(40):
            self.check(seed, 3000, etm.random_options(seed), 400)


class LongFragments(RandomPrograms):
    def test_a_split_is_never_a_gap(self):
        for seed, sink, sync_bytes in (1, "shared", 4096), (2, "raw", 256), (3, "formatted", 100_000):
            options = etm.random_options(seed)
            unit = replace(options.unit, sync_bytes=sync_bytes, branch_broadcast=True, return_stack=False,
                           source_addresses=False, timestamps=True, cycle_threshold=4, thread_id="context_id")
            options = replace(options, unit=unit, sink=sink, fragment_bytes=1 << 30, per_thread=False,
                              snapshot=False)
            recording = self.check(seed, 120_000, options, 30_000)
            self.assertGreater(query(recording, "SELECT count(*) FROM trace_block")[0][0], 2)
