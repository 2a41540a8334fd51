"""Whole SPE recordings against the emulator's truth and against perf."""

import re
import subprocess
from random import Random

from fixtures.generator import truth_files
from fixtures.generator.binary import u32, u64
from fixtures.generator.container import records
from fixtures.generator.container.event import USUAL_FIELDS, Event, Field, Who
from fixtures.generator.container.records import Aux, Record, Type
from fixtures.generator.container.ring import Ring
from fixtures.generator.container.sample import Sample
from fixtures.generator.spe import packets
from fixtures.generator.spe import recording as spe
from fixtures.generator.spe.sampler import Operation, Unit
from tests import recorded, support
from tests.recorded import DIAGNOSTICS, TASK, spe_recording

RECORDS = f"SELECT {', '.join(Operation._fields).replace('subclass', 'subclass_raw')} FROM spe_record"
COMMITTED = sorted(support.RECORDINGS.glob("*spe.data"))
PCS = "SELECT pc FROM spe_record"


def by_cpu(rows):
    return sorted(rows, key=lambda row: int(row[0]))


def numbered(first, last):
    """Records whose pc and time count up."""
    return b"".join(packets.pc(n) + packets.timestamp(n) for n in range(first, last + 1))


class TruthTest(recorded.TestCase):
    def test_committed_recordings(self):
        self.assertTrue(COMMITTED)
        for path in COMMITTED:
            expected = by_cpu(tuple(row.values()) for row in truth_files.read(path, "records"))
            for threads in (1, 4):
                rows = support.query(path, RECORDS, symfs=support.SYSROOT, threads=threads)
                self.assertRows([tuple("" if value is None else str(value) for value in row)
                                 for row in by_cpu(rows)], expected, f"{path.name}, {threads} threads")

    def test_ways_to_record(self):
        slices = self.slices(threads=3)
        for options in (
                spe.Options(Unit(7, context_el=1, physical_addresses=True, record_size=64), version=2),
                spe.Options(Unit(7, context_el=None), switches=True),
                spe.Options(Unit(7, context_el=None), switches=True, cpu_wide=False),
                spe.Options(Unit(7, timestamps=False)),
                spe.Options(Unit(7), snapshot=True)):
            with self.subTest(options):
                recording, operations = spe.record(slices, options)
                self.assertRows(by_cpu(self.query(recording, RECORDS)), by_cpu(map(tuple, operations)))

    def test_per_thread(self):
        slices = self.slices(threads=2)
        for timestamps in (False, True):
            unit = Unit(7, timestamps=timestamps, context_el=None)
            recording, operations = spe.record(slices, spe.Options(unit, per_thread=True))
            self.assertRows(self.query(recording, RECORDS + " ORDER BY tid, id"),
                            [(None, *o[1:]) for o in sorted(operations, key=lambda o: o.tid)])

    def test_hotspots_add_up_the_records(self):
        sums = ("total_latency", "issue_latency", "translation_latency", "retired", "l1d_refill", "tlb_walk",
                "mispredicted", "llc_miss", "l2d_miss")
        keys = "pid, pc, symbol, operation"
        for path in COMMITTED:
            times = sorted(int(row["time_ns"]) for row in truth_files.read(path, "records"))
            since, until = times[len(times) // 4], times[len(times) // 2]
            tid = truth_files.read(path, "records")[0]["tid"]
            for before, after in (("1", "1"), (f"only_tid = {tid}", f"tid = {tid}"),
                                  (f"since_ns = {since} AND until_ns = {until}",
                                   f"time_ns >= {since} AND time_ns < {until}")):
                counted, grouped = support.queries(path, [
                    f"SELECT {keys}, samples, {', '.join(sums)}, ifnull(source_dram, 0) FROM spe_hotspot"
                    f" WHERE {before} ORDER BY {keys}",
                    f"WITH r AS MATERIALIZED (SELECT * FROM spe_record) SELECT {keys}, count(*),"
                    f" {', '.join(f'sum({name})' for name in sums)}, sum(data_source IS 'dram') FROM r"
                    f" WHERE {after} GROUP BY {keys} ORDER BY {keys}"], symfs=support.SYSROOT)
                self.assertTrue(grouped)
                self.assertRows(counted, grouped, f"{path.name} {before}")

    def test_packets_equal_perfs_dump(self):
        path = support.RECORDINGS / "sharing-spe.data"
        dump = subprocess.run([self.require("perf"), "report", "-f", "-D", "-i", path], capture_output=True,
                              text=True, check=True).stdout
        kinds = {"PC": "address", "TGT": "address", "VA": "address", "PA": "address", "LAT": "counter",
                 "CONTEXT": "context", "EV": "events", "TS": "timestamp", "DATA-SOURCE": "data_source",
                 "OTHER": "operation", "LD": "operation", "ST": "operation", "B": "operation"}
        lines = re.findall(r"^\.  [0-9a-f]{8}:  ((?:[0-9a-f]{2} )+) +([A-Z-]+) ?(\w*)", dump, re.MULTILINE)
        expected = [(data.replace(" ", ""), kinds[name],
                     int(value, 0) if kinds[name] not in ("events", "operation") else None)
                    for data, name, value in lines if name != "PAD"]
        rows = support.query(path, "SELECT file_offset, lower(hex(bytes)), type, value FROM spe_packet"
                                   " WHERE type != 'padding' ORDER BY file_offset")
        self.assertGreater(len(rows), 1000)
        self.assertRows([(data, kind, None if kind in ("events", "operation") else value % (1 << 56))
                         for _, data, kind, value in rows], expected)
        content = path.read_bytes()
        self.assertTrue(all(content.startswith(bytes.fromhex(data), offset) for offset, data, *_ in rows))


class PiecesTest(recorded.TestCase):
    """Payloads are decoded in pieces of 256 KiB."""

    def test_boundaries_among_payloads_that_look_like_headers(self):
        random, data, expected = Random(1), [], []
        for pc in range(60_000):
            value = int.from_bytes(bytes(random.choices(b"\x71\x01\xb0\x20\x00\x72", k=7)), "little")
            ticks = random.choice((None, value | 1))
            data += [packets.pc(pc), packets.physical_address(value),
                     packets.counter(0, 0x7171, extended=True),
                     packets.timestamp(ticks) if ticks else packets.END,
                     bytes(random.choice((0, 0, 3)) if pc % 20_000 else 300_000)]
            expected.append((pc, value, ticks))
        self.path.write_bytes(b"".join(data))
        for threads in (1, 4):
            rows, packet_bytes, pieces = self.queries(self.path, [
                "SELECT pc, data_physical_address, timestamp FROM spe_record",
                "SELECT sum(length(bytes)) FROM spe_packet", "SELECT count(*) FROM trace_block"],
                format="spe", threads=threads)
            self.assertRows(rows, expected)
            self.assertEqual(packet_bytes, [(self.path.stat().st_size,)])
            self.assertGreater(pieces[0][0], 8)

    def test_records_of_repeating_shapes(self):
        """Shapes differ by one header, one payload size or some padding, and there are more than are remembered."""
        random, data, expected = Random(2), [], []
        for pc in range(20_000):
            store, latency, source = random.random() < 0.5, random.randrange(4096), random.randrange(256)
            has_address, events = random.random() < 0.8, random.choice((2, 0x1_0002))
            counter = random.choice((packets.TOTAL_LATENCY,) * 9 + (packets.ISSUE_LATENCY,))
            data += [packets.pc(pc), packets.memory(store=store), packets.events(events),
                     packets.counter(counter, latency), packets.data_source(source, random.choice((1, 1, 2))),
                     packets.data_address(pc * 8) if has_address else bytes(9), packets.timestamp(pc + 1)]
            expected.append((pc, "store" if store else "load", events, None if counter else latency, source,
                             pc * 8 if has_address else None, pc + 1))
        self.path.write_bytes(b"".join(data))
        self.assertRows(self.query(self.path, "SELECT pc, operation, events, total_latency, data_source_raw,"
                                              " data_address, timestamp FROM spe_record", format="spe"), expected)

    def timed(self, times, padding):
        recording = spe_recording()
        trace = b"".join(packets.pc(n) + bytes(padding) + packets.timestamp(t) for n, t in enumerate(times))
        recording.add(*Ring(cpu=0).deliver(TASK._replace(time=max(times)), trace))
        return recording.write(self.path)

    def assertFiltersAgree(self, rows):
        for low, high in ((0, 20), (4990, 5010), (9000, 9100), (19_990, 10**9)):
            self.assertRows(self.query(self.path, f"{PCS} WHERE time_ns BETWEEN {low} AND {high}"),
                            [(pc,) for pc, time in rows if low <= time <= high])
        self.assertRows(self.query(self.path, "SELECT time_ns FROM spe_record ORDER BY time_ns"),
                        sorted((time,) for _, time in rows))

    def test_timestamps_out_of_order_are_kept(self):
        in_order = list(range(1, 20_001))
        for times, padding in ((in_order, 300), (Random(1).sample(in_order, 20_000), 30),
                               (in_order[10_000:] + in_order[:10_000], 300)):
            rows = self.query(self.timed(times, padding), "SELECT pc, time_ns FROM spe_record")
            self.assertRows(rows, list(enumerate(times)))
            self.assertFiltersAgree(rows)

    def test_strays_in_a_large_recording_keep_their_times(self):
        times = list(range(1, 20_001))
        for index, time in {10: 9010, 11: 9011, 3000: 5, 9050: 10**8, 12_100: 12_140, 19_900: 10**8}.items():
            times[index] = time
        rows = self.query(self.timed(times, 300), "SELECT pc, time_ns FROM spe_record")
        self.assertRows(rows, list(enumerate(times)))
        self.assertFiltersAgree(rows)

    def test_payload_over_2_gib(self):
        recording, size = spe_recording(), (1 << 31) + (1 << 20)
        recording.add(Record(Type.AUXTRACE, u64(size, 0, 0) + u32(0, -1, 0, 0), payload=numbered(1, 2)))
        with recording.write_pipe(self.path).open("r+b") as file:
            file.seek(size - 2 * len(numbered(1, 2)), 2)
            file.write(numbered(3, 4) + records.auxtrace(numbered(5, 5), size, cpu=0).encode())
        self.assertEqual(self.query(self.path, PCS), [(pc,) for pc in range(1, 6)])


class MappingsTest(recorded.TestCase):
    def test_each_record_sees_the_mappings_of_its_own_moment(self):
        recording = spe_recording()
        recording.add(records.comm(TASK._replace(time=1), "old"),
                      records.mmap2(TASK._replace(time=100), 0x1000, 0x1000, "/a"),
                      records.mmap2(TASK._replace(time=200), 0x1000, 0x1000, "/b"),
                      records.fork(Who(11, 11, 250), TASK),
                      records.comm(TASK._replace(time=300), "new", is_exec=True))
        cases = [(10, 99, None), (10, 100, "/a"), (10, 199, "/a"), (10, 200, "/b"), (10, 150, "/a"), (11, 249, None),
                 (11, 250, "/b"), (11, 400, "/b"), (10, 299, "/b"), (10, 300, None), (10, 201, "/b")]
        trace = b"".join(packets.pc(0x1000) + packets.context(tid) + packets.timestamp(time) for tid, time, _ in cases)
        recording.add(*Ring(cpu=0).deliver(TASK._replace(time=500), trace))
        self.assertEqual(self.query(recording, "SELECT tid, timestamp, binary FROM spe_record"), cases)


class RingTest(recorded.TestCase):
    def test_cpu_is_not_the_ring_index(self):
        recording = spe_recording()
        recording.add(*Ring(0, 2).deliver(Who(cpu=2), numbered(1, 1)),
                      *Ring(1, 5).deliver(Who(cpu=5), numbered(2, 2)))
        self.assertEqual(self.query(recording, "SELECT cpu, pc FROM spe_record"), [(2, 1), (5, 2)])

    def test_beside_samples_with_registers(self):
        recording = spe_recording(Event(sample_type=USUAL_FIELDS | Field.REGS_USER, regs_user=1 << 31))
        recording.add(Sample(TASK, 8, regs_user=[64]), event=1)
        recording.add(*Ring(cpu=0).deliver(TASK, numbered(1, 1)))
        recording.add(Sample(TASK, 12, regs_user=[48]), event=1)
        self.assertEqual(self.queries(recording, [PCS, "SELECT pc, sp FROM sample"]),
                         [[(1,)], [(8, 64), (12, 48)]])

    def test_a_partial_record_does_not_spoil_the_next(self):
        recording, ring = spe_recording(), Ring(cpu=0)
        recording.add(ring.fragment(TASK, numbered(1, 2)[:-4], Aux.PARTIAL | Aux.TRUNCATED),
                      *ring.deliver(TASK, numbered(3, 4)))
        self.assertEqual(self.queries(recording, [PCS, DIAGNOSTICS]),
                         [[(1,), (3,), (4,)], [("aux_truncated", 1), ("cut_packet", 1)]])

    def test_wrapped_snapshots_give_nothing_twice(self):
        recording, trace, size = spe_recording(), numbered(1, 100), len(numbered(1, 1))
        for start, end in ((10 * size + 5, 60 * size), (40 * size + 3, 100 * size)):
            recording.add(records.aux(TASK, end, end - start, Aux.OVERWRITE),
                          records.auxtrace(trace[start:end], start, cpu=0))
        rows = self.query(recording, PCS)
        self.assertIn(rows[0][0], (12, 13))  # proving where a packet starts can take one more record
        self.assertRows(rows, [(pc,) for pc in range(rows[0][0], 101)])

    def test_trace_that_is_not_in_the_file(self):
        recording, ring = spe_recording(), Ring(cpu=0)
        recording.add(*ring.deliver(TASK, numbered(1, 4)), ring.fragment(TASK, numbered(5, 8)))
        ring.drain()
        recording.add(*ring.deliver(TASK, numbered(9, 12)))
        rows, problems = self.queries(recording, [PCS, DIAGNOSTICS])
        self.assertEqual((len(rows), problems), (8, [("aux_missing", len(numbered(5, 8)))]))

    def test_time_conversion(self):
        ticks, shift, multiplier, zero = 0x1234_5678_9ABC, 22, 0x3415_5555, -10**12
        cycles, mask = 7 << 56, 2**56 - 1
        for arguments, counter in (({"extended": False}, ticks),
                                   ({"cycles": cycles, "mask": mask}, cycles + ticks)):
            recording = spe_recording()
            recording.add(records.time_conv(shift, multiplier, zero, **arguments),
                          *Ring(cpu=0).deliver(TASK, numbered(ticks, ticks)))
            self.assertEqual(self.query(recording, "SELECT time_ns FROM spe_record"),
                             [(support.signed((zero + (counter * multiplier >> shift)) % 2**64),)])

    def test_an_untimed_record_between_two_threads_has_neither(self):
        recording, ring = spe_recording(config=0), Ring(cpu=0)
        recording.add(records.itrace_start(TASK), records.switch(Who(20, 20, 200), out=False),
                      ring.fragment(Who(20, 20, 300), packets.pc(1) + packets.END),
                      *ring.deliver(Who(20, 20, 400), packets.pc(2) + packets.END))
        self.assertEqual(self.query(recording, "SELECT tid, time_ns FROM spe_record"),
                         [(None, None), (20, None)])

    def test_untimed_records_belong_to_the_one_thread_that_ran(self):
        recording, ring = spe_recording(config=0), Ring(cpu=0)
        for tid in (1, 2, 3):
            who = Who(1, tid, 100 * tid)
            recording.add(records.switch(who, out=False),
                          records.switch(who._replace(time=who.time + 50), out=True),
                          ring.fragment(who._replace(time=who.time + 51), packets.pc(tid) + packets.END))
        recording.add(ring.drain())
        self.assertEqual(self.query(recording, "SELECT pc, tid FROM spe_record"), [(1, 1), (2, 2), (3, 3)])

    def test_the_context_packet_outranks_switch_records(self):
        recording = spe_recording()
        trace = packets.pc(1) + packets.context(21) + packets.timestamp(200) + numbered(300, 300)
        recording.add(records.comm(Who(20, 21), "other"), records.switch(TASK, out=False),
                      *Ring(cpu=0).deliver(TASK._replace(time=400), trace))
        self.assertEqual(self.query(recording, "SELECT pc, pid, tid FROM spe_record"),
                         [(1, 20, 21), (300, 10, 10)])
