"""What Linux perf and the SPE driver do in snapshot mode, in a namespace, and with -k, -c and guests."""

from random import Random

from fixtures.generator.container import features, records
from fixtures.generator.container.event import Event, Flag, Who
from fixtures.generator.container.features import Feature
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.ring import Ring, WrappingRing
from fixtures.generator.container.sample import Sample
from fixtures.generator.etm import recording as etm
from fixtures.generator.spe import packets
from fixtures.generator.spe import recording as spe
from tests import recorded
from tests.recorded import DIAGNOSTICS, TASK, spe_recording

MONOTONIC = {"flags": Flag.SAMPLE_ID_ALL | Flag.USE_CLOCKID, "clockid": 1}
TIME_ERROR = "SELECT CAST(value AS INTEGER) FROM trace_info WHERE key = 'time_error_ns'"
RING_SIZE, RECORD_SIZE = 8192, 64
RECORDS_PER_LAP = RING_SIZE // RECORD_SIZE


def record(pc, ticks, *others):
    """Padded to a fixed size, as on Arm's cores."""
    return (packets.pc(pc) + b"".join(others)).ljust(RECORD_SIZE - 9, packets.PADDING) + packets.timestamp(ticks)


class SnapshotTest(recorded.TestCase):
    def test_each_distinct_record_once(self):
        random = Random(1)
        lap = RECORDS_PER_LAP
        for steps in ([20, 30, 100, 1, 0, lap, lap - 1, 3 * lap + 7, 2 * lap, 50], [5 * lap, 9, 9],
                      *([random.randrange(2 * lap) for _ in range(12)] for _ in range(6))):
            recording, ring, count, expected = spe_recording(), WrappingRing(RING_SIZE), 0, set()
            for step in steps:
                trace = b"".join(record(n, n) for n in range(count + 1, count + step + 1))
                count += step
                recording.add(*ring.write(TASK._replace(time=count + 1), trace), ring.snapshot())
                expected.update(range(max(count - lap, 0) + 1, count + 1))
            with self.subTest(steps):
                rows, problems = self.queries(recording, ["SELECT pc FROM spe_record", DIAGNOSTICS])
                self.assertRows(rows, [(pc,) for pc in sorted(expected)])
                self.assertEqual(problems, [])

    def test_snapshots_on_a_chosen_clock(self):
        recording, ring, offset = spe_recording(**MONOTONIC), WrappingRing(RING_SIZE), 10**9
        recording.add(records.itrace_start(TASK._replace(time=offset)))
        for burst in range(1, 60):
            ticks = range(1000 * burst + 1, 1000 * burst + 1000, 62)[:16]
            recording.add(*ring.write(TASK._replace(time=offset + 1000 * burst + 1000),
                                      b"".join(record(n, n) for n in ticks)))
            if burst % 19 == 0:
                recording.add(ring.snapshot())
        rows = self.query(recording, f"SELECT count(*), max(abs(time_ns - timestamp - {offset})) < 100"
                                     " FROM spe_record")
        self.assertEqual(rows, [(3 * RECORDS_PER_LAP, 1)])


class NamespaceTest(recorded.TestCase):
    def test_threads_go_by_the_switch_records(self):
        """The second host id is also a thread's id inside the namespace."""
        for host_ids in ({2: 900, 3: 901}, {2: 900, 3: 2}):
            recording, trace, expected = spe_recording(), b"", []
            recording.add(self.program("app", "work", who=Who(2, 2, 1)), records.comm(Who(2, 3, 1), "second"))
            for turn in range(1, 9):
                who = Who(2, 2 + turn % 2, 100 * turn)
                recording.add(records.switch(who, out=False),
                              records.switch(who._replace(time=who.time + 90), out=True))
                # The kernel sets the context a little before it writes the switch record.
                for time in (who.time - 1, who.time + 30, who.time + 60):
                    trace += record(recorded.TEXT, time, packets.context(host_ids[who.tid], 2))
                    expected.append((2, who.tid, "work", host_ids[who.tid]))
            recording.add(*Ring(cpu=0).deliver(TASK._replace(time=1000), trace))
            rows, kinds = self.queries(recording, ["SELECT pid, tid, symbol, context_el2 FROM spe_record",
                                                   "SELECT kind FROM diagnostic"])
            self.assertRows(rows, expected)
            self.assertIn(("other_namespace",), kinds)

    def test_a_thread_has_its_own_ring(self):
        recording, who = spe_recording(), Who(2, 2, 1)
        recording.add(records.comm(who, "app"), *Ring(tid=2).deliver(who, record(1, 1, packets.context(900, 2))))
        self.assertEqual(self.query(recording, "SELECT tid, comm FROM spe_record"), [(2, "app")])


class ClockTest(recorded.TestCase):
    def on_clock(self, clock):
        """Bursts of 10 ms, each traced from 2 us before its first record to 3 us after its last."""
        recording, ring = spe_recording(**MONOTONIC), Ring(cpu=0)
        for start in range(10**9, 3 * 10**9, 2 * 10**7):
            ticks = range(start, start + 10**7 + 1, 10**6)
            recording.add(records.itrace_start(TASK._replace(time=clock(start - 2000))),
                          *ring.deliver(TASK._replace(time=clock(ticks[-1] + 3000)),
                                        b"".join(record(1, n) for n in ticks)))
        return recording

    def test_offset_and_drift(self):
        for name, clock in (("ahead", lambda t: t + 1_700_000_000 * 10**9), ("behind", lambda t: t - 999_000_000),
                            ("drifting", lambda t: t + t // 2500),
                            ("slewed both ways", lambda t: t + abs(t - 2 * 10**9) // 2500),
                            ("catching up", lambda t: t + t // 100)):
            with self.subTest(name):
                rows, [(error,)], problems = self.queries(self.on_clock(clock), [
                    "SELECT timestamp, time_ns, time_estimated FROM spe_record", TIME_ERROR, DIAGNOSTICS])
                self.assertLessEqual(max(abs(time - clock(ticks)) for ticks, time, _ in rows), error)
                self.assertLess(error, 200_000 if name == "catching up" else 12_000)
                self.assertEqual((len(rows), {row[2] for row in rows}, problems), (1100, {1}, []))

    def test_a_clock_that_was_set_gives_no_times(self):
        recording = self.on_clock(lambda t: t + (10**10 if t > 2 * 10**9 - 10**6 else 0))
        self.assertEqual(self.queries(recording, ["SELECT count(time_ns) FROM spe_record", DIAGNOSTICS]),
                         [[(0,)], [("other_clock", None)]])

    def test_untimed_mappings_go_by_their_place_among_the_samples(self):
        recording = PerfData(Event(flags=Flag(0)))
        for number in range(3):
            recording.add(records.mmap2(TASK, 0x1000, 0x1000, f"/lib{number}"),
                          Sample(TASK._replace(time=100 + number), 0x1000))
        self.assertEqual(self.query(recording, "SELECT binary FROM sample"), [("/lib0",), ("/lib1",), ("/lib2",)])


class UnitTest(recorded.TestCase):
    def test_the_period_is_the_one_that_the_driver_set(self):
        for release, asked, programmed in (("7.0.1", 1000, 768), ("7.0.1", 100, 256), ("6.12.3", 300, 1024),
                                           ("6.12.3", 5000, 4864), ("7.0.1", 1 << 40, 0xFFFF_FF00)):
            recording = PerfData(Event("arm_spe_0", spe.PMU_TYPE, 1, period=asked))
            recording.features |= features.text(Feature.OS_RELEASE, release)
            recording.add(spe.auxtrace_info({0: 0}, minimum_interval=1024), *Ring(cpu=0).deliver(TASK, record(1, 1)))
            self.assertEqual(self.queries(recording, [
                "SELECT period FROM spe_record", "SELECT value FROM trace_info WHERE key = 'spe_period'"]),
                [[(programmed,)], [(str(programmed),)]])

    def test_a_guest_gets_none_of_the_hosts_names(self):
        recording, host = spe_recording(), packets.context(TASK.tid, 2)
        contexts = ((0, host), (1, host), (0, host + packets.context(77, 1)), (1, b""), (0, host))
        trace = b"".join(packets.pc(recorded.TEXT, el) + ids + packets.timestamp(200) for el, ids in contexts)
        recording.add(self.program("vmm", "run"), records.switch(TASK, out=False),
                      *Ring(cpu=0).deliver(TASK._replace(time=300), trace))
        self.assertEqual(self.query(recording, "SELECT tid, symbol FROM spe_record"),
                         [(10, "run"), (10, None), (10, None), (10, None), (10, "run")])

    def test_spe_and_etm_share_a_file(self):
        slices = self.slices(cpus=(0,))
        recording = etm.record(slices)
        recording.events.append(Event("arm_spe_0", 77, 1, ids=(7,), sample_type=recording.events[0].sample_type))
        recording.add(records.id_index({recording.events[0].ids[0]: 0, 7: 1}), spe.auxtrace_info(pmu=77))
        recording.add(*Ring(1, cpu=0).deliver(TASK, record(5, 5)), event=len(recording.events) - 1)
        self.assertEqual(self.queries(recording, [
            "SELECT pc FROM spe_record", "SELECT sum(instructions) FROM etm_range", DIAGNOSTICS,
            "SELECT value FROM trace_info WHERE key = 'trace'"]),
            [[(5,)], [(sum(piece.end - piece.begin for piece in slices),)], [], [("etm",), ("spe",)]])

    def test_recorded_names_are_printable(self):
        recording = PerfData(Event("cy\ncles"))
        recording.features |= features.text(Feature.HOSTNAME, "\x1b[2Jhost")
        name = records.comm(TASK, "αβ.")
        recording.add(name._replace(body=name.body.replace(b".", "γ".encode()[:1])), Sample(TASK, 1))
        self.assertEqual(self.queries(recording, [
            "SELECT comm, event FROM sample WHERE comm = 'αβ\\xce'",
            "SELECT value FROM trace_info WHERE key = 'host'"]),
            [[("αβ\\xce", "cy\\x0acles")], [("\\x1b[2Jhost",)]])
