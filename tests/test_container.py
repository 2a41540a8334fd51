"""The layouts and dialects of perf.data, and files that cannot be read."""

import gzip
import io
import os
import tarfile
import threading

from fixtures.generator import sampling
from fixtures.generator.binary import c_string, u32, u64
from fixtures.generator.container import features, records, simpleperf
from fixtures.generator.container.event import Event, Field, Who
from fixtures.generator.container.features import Feature
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.records import Aux, Record, Type
from fixtures.generator.container.ring import Ring
from fixtures.generator.container.sample import Sample
from fixtures.generator.etm import recording as etm
from fixtures.generator.etm.unit import Unit
from fixtures.generator.program import elf_writer, truth
from fixtures.generator.spe import packets
from tests import recorded
from tests.recorded import DIAGNOSTICS, TASK, TEXT, spe_recording

SAMPLES = "SELECT pid, tid, time_ns, cpu, pc, symbol FROM sample ORDER BY time_ns"
BRANCHES = """SELECT cpu, tid, from_pc, to_pc, from_symbol FROM etm_branch
              WHERE kind IN ('jump', 'conditional', 'call', 'return')"""
COMPRESSIONS = (None, Type.COMPRESSED, Type.COMPRESSED2)
KERNEL = 0xFFFF800008000000


def at(time, **changes):
    return TASK._replace(time=time, **changes)


class LayoutTest(recorded.TestCase):
    def setUp(self):
        super().setUp()
        slices = self.slices()
        self.recording, samples = sampling.record(slices, period=2)
        symbol = slices[0].execution.process.symbol
        self.expected = [(*sample.who, sample.ip, symbol(sample.ip)) for sample in samples]

    def assertWhole(self, path, diagnostics=()):
        rows, problems = self.queries(path, [SAMPLES, DIAGNOSTICS])
        self.assertRows(rows, self.expected)
        self.assertEqual(problems, list(diagnostics))

    def test_attribute_sizes(self):
        for size in (64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 200):
            with self.subTest(size):
                self.recording.attribute_size = size
                self.assertWhole(self.recording.write(self.path))
                self.assertWhole(self.recording.write_pipe(self.path))

    def test_file_pipe_and_directory_with_each_compression(self):
        for compression in COMPRESSIONS:
            with self.subTest(compression):
                self.assertWhole(self.recording.write(self.path, compression=compression))
                self.assertWhole(self.recording.write_pipe(self.path, compression=compression))
                folder = self.recording.write_threads(self.folder / "threads", 3, compression=compression)
                self.assertWhole(folder)
                self.assertWhole(folder / "data")

    def test_directory_that_lost_a_file(self):
        folder = self.recording.write_threads(self.folder / "threads", 4)
        samples = [item for item in self.recording.entries if item.type < Type.HEADER_ATTR]
        del samples[1::4]
        (folder / "data.1").unlink()
        self.assertEqual(self.queries(folder, ["SELECT count(*) FROM sample", DIAGNOSTICS]),
                         [[(sum(item.type == Type.SAMPLE for item in samples),)], [("missing_file", 1)]])

    def test_directory_header_on_its_own(self):
        folder = self.recording.write_threads(self.folder / "threads", 2)
        self.assertEqual(self.query((folder / "data").rename(self.path), DIAGNOSTICS), [("missing_file", 1)])

    def test_fifo(self):
        data, fifo = self.recording.write_pipe(self.path).read_bytes(), self.folder / "fifo"
        os.mkfifo(fifo)
        threading.Thread(target=fifo.write_bytes, args=[data], daemon=True).start()
        self.assertWhole(fifo)

    def test_killed_perf(self):
        for compression in COMPRESSIONS:
            self.recording.write(self.path, compression=compression, finished=False)
            self.assertWhole(self.path, [("unfinished", None)])

    def test_cut_files_give_their_first_rows_and_say_so(self):
        for write in (self.recording.write, self.recording.write_pipe):
            for compression in COMPRESSIONS:
                with self.subTest(write=write.__name__, compression=compression):
                    os.truncate(write(self.path, compression=compression),
                                self.path.stat().st_size * 3 // 4 | 1)
                    rows, problems = self.queries(self.path, [SAMPLES, DIAGNOSTICS])
                    self.assertTrue(0 < len(rows) < len(self.expected))
                    self.assertRows(rows, self.expected[:len(rows)])
                    self.assertEqual({kind for kind, _ in problems}, {"cut_short"})

    def test_cut_in_the_features(self):
        os.truncate(self.recording.write(self.path), self.path.stat().st_size - 4)
        self.assertWhole(self.path, [("cut_short", None)])

    def test_cut_in_the_header(self):
        data = self.recording.write(self.path).read_bytes()
        for size in (3, 8, 16, 103, 150):
            self.path.write_bytes(data[:size])
            self.assertRefused(self.path, str(self.path), "cut short")

    def test_unknown_records_and_features_are_counted(self):
        self.recording.features[77] = b"new"
        self.recording.add(Record(55, bytes(8)), Record(55), Record(200), records.tracing_data(b"formats"))
        self.recording.entries.sort(key=lambda item: item.type == Type.SAMPLE)
        for write in (self.recording.write, self.recording.write_pipe):
            self.assertWhole(write(self.path))
            self.assertCountEqual(self.query(self.path, f"SELECT kind, subject, amount FROM {recorded.LOSSES}"),
                                  [("unknown_feature", "feature 77", 1), ("unknown_record", "type 200", 1),
                                   ("unknown_record", "type 55", 2)])

    def test_simpleperf(self):
        for options in ({}, {"compressed": True}, {"initial_mappings": True}, {"split_above": 64},
                        {"compressed": True, "initial_mappings": True, "split_above": 64}):
            with self.subTest(**options):
                self.assertWhole(simpleperf.write(self.recording, self.path, **options))
                self.assertEqual(self.query(self.path, "SELECT value FROM trace_info WHERE key = 'producer'"),
                                 [("simpleperf",)])

    def test_odd_paths(self):
        for name in ("with space.data", "träce 記録.data", "it's [1]*.data", "a=b.data"):
            self.assertWhole(self.recording.write(self.folder / name))

    def test_glob(self):
        paths = [self.recording.write(self.folder / "run1"), self.recording.write_pipe(self.folder / "run2"),
                 self.recording.write_threads(self.folder / "run3", 2)]
        count = len(self.expected)
        self.assertEqual(self.queries(self.folder / "run*",
                                      ["SELECT file, count(symbol) FROM sample GROUP BY 1",
                                       "SELECT count(DISTINCT id) FROM sample"]),
                         [[(str(path), count) for path in paths], [(3 * count,)]])
        self.assertRefused(self.folder / "none*", "no file matches")


class EtmContainerTest(recorded.TestCase):
    def setUp(self):
        super().setUp()
        self.pieces = self.slices()
        self.expected = sorted((b.cpu, b.tid, b.from_pc, b.to_pc, b.from_symbol)
                               for b in truth.branches(self.pieces))

    def assertWhole(self, recording):
        self.assertRows(sorted(self.query(recording, BRANCHES)), self.expected)

    def test_metadata_versions_sinks_and_snapshot_mode(self):
        for version in (0, 1, 2):
            for sink in ("raw", "formatted", "shared"):
                for snapshot in (False, True):
                    with self.subTest(version=version, sink=sink, snapshot=snapshot):
                        self.assertWhole(etm.record(self.pieces, etm.Options(
                            version=version, sink=sink, snapshot=snapshot, fragment_bytes=100)))

    def test_one_trace_id_in_two_sinks(self):
        class SameId(etm.Options):
            def trace_id(self, cpu):
                return 1

        self.assertWhole(etm.record(self.pieces, SameId(version=2)))
        self.assertEqual(self.query(self.path, "SELECT cpu, trace_unit, trace_id FROM cpu WHERE trace_id"),
                         [(cpu, "etm4", 1) for cpu in range(6)])

    def test_layouts(self):
        recording = etm.record(self.pieces, etm.Options(Unit(ete=True), fragment_bytes=100))
        for compression in COMPRESSIONS:
            self.assertWhole(recording.write_pipe(self.path, compression=compression))
            self.assertWhole(recording.write(self.path, compression=compression, finished=False))
        self.assertWhole(recording.write_kcore(self.folder / "kcore", elf_writer.core({}), ""))

    def test_simpleperf(self):
        for sink in ("raw", "formatted"):
            recording = etm.record(self.pieces, etm.Options(Unit(timestamps=False), sink, fragment_bytes=100))
            for compressed in (False, True):
                with self.subTest(sink=sink, compressed=compressed):
                    self.assertWhole(simpleperf.write(recording, self.path, compressed=compressed,
                                                      initial_mappings=True))

    def test_beside_ordinary_samples(self):
        recording = etm.record(self.pieces)
        recording.events.append(Event(ids=(5,)))
        recording.add(Sample(TASK, 8), event=2)
        self.assertWhole(recording)
        self.assertEqual(self.query(self.path, "SELECT event, pc FROM sample"), [("cycles", 8)])

    def test_trace_that_is_not_in_the_file(self):
        recording = etm.record(self.pieces)
        recording.add(records.aux(self.pieces[-1].who(self.pieces[-1].end_ticks + 9), 1 << 20, 4096))
        self.assertWhole(recording)
        self.assertEqual(self.query(self.path, DIAGNOSTICS), [("aux_missing", 4096)])

    def test_asking_for_another_kind_of_trace(self):
        self.assertRefused(etm.record(self.pieces), "ETM", "perf record -e arm_spe",
                           sql="SELECT * FROM spe_record")


class SideBandTest(recorded.TestCase):
    def test_each_row_gets_the_mapping_of_its_own_time(self):
        recording = spe_recording(Event())
        times = (150, 250, 350, 450)
        trace = b"".join(packets.pc(TEXT) + packets.context(10) + packets.timestamp(time) for time in times)
        recording.add(*Ring(cpu=0).deliver(at(500), trace))
        recording.add(*(Sample(at(time), TEXT) for time in times), event=1)
        recording.add(self.program("c", "third", who=at(400)), records.comm(at(300), "new", is_exec=True),
                      self.program("b", "second", who=at(200)), records.comm(TASK, "old"),
                      self.program("a", "first"))
        for table in ("spe_record", "sample"):
            self.assertEqual(self.query(recording, f"SELECT comm, symbol FROM {table}"),
                             [("old", "first"), ("old", "second"), ("new", None), ("new", "third")])

    def test_order_stands_in_for_time(self):
        recording = PerfData(Event(sample_type=Field.IP | Field.TID))
        recording.add(self.program("a", "first"), Sample(TASK, TEXT), self.program("b", "second"),
                      Sample(TASK, TEXT))
        for compression in COMPRESSIONS:
            self.assertEqual(self.query(recording.write(self.path, compression=compression),
                                        "SELECT time_ns, symbol FROM sample"),
                             [(None, "first"), (None, "second")])

    def test_kcore_directory_names_the_kernel(self):
        recording = PerfData()
        recording.add(records.kernel_mmap(KERNEL, 0x1000), Sample(TASK, KERNEL + 0x44, records.KERNEL))
        kallsyms = f"{KERNEL:x} T _text\n{KERNEL + 0x40:x} T schedule\n{KERNEL + 0x80:x} T _etext\n"
        folder = recording.write_kcore(self.folder / "out", elf_writer.core({KERNEL: bytes(256)}), kallsyms)
        for path in (folder, folder / "data"):
            self.assertEqual(self.query(path, "SELECT symbol, symbol_offset FROM sample"), [("schedule", 4)])

    def test_a_kernel_mapped_from_too_low_does_not_cover_processes(self):
        for arch, start, text in (("x86_64", 0x14000, KERNEL), ("aarch64", 0, KERNEL),
                                  ("armv7l", 0, 0xC0008000)):
            recording = PerfData(arch=arch)
            recording.add(records.mmap(Who(-1), start, text + 0x1000 - start, "[kernel.kallsyms]_stext", text,
                                       mode=records.KERNEL),
                          self.program("app", "main"), Sample(TASK, TEXT), Sample(TASK, text, records.KERNEL))
            self.assertEqual(self.query(recording, "SELECT binary FROM sample"),
                             [("/app",), ("[kernel.kallsyms]",)])

    def test_simpleperf_embedded_symbols(self):
        symbols = u32(1) + u64(0x20) + u32(8) + b"hot\0"
        first = c_string("/gone.so", 1) + u32(2) + u64(0x10) + symbols + u64(0x10)
        protobuf = b"\x0a\x08/gone.so\x10\x02\x18\x10\x22\x09\x08\x20\x10\x08\x1a\x03hot\x32\x02\x08\x10"
        for number, content in ((128, first), (132, protobuf)):
            recording = PerfData()
            recording.features[number] = u32(len(content)) + content
            recording.add(records.mmap2(TASK, TEXT, 0x1000, "/gone.so"), Sample(at(200), TEXT + 0x24))
            self.assertEqual(self.query(simpleperf.write(recording, self.path),
                                        "SELECT symbol, symbol_offset FROM sample"), [("hot", 4)])

    def test_threads_over_time(self):
        recording = PerfData()
        recording.add(records.comm(Who(10, 10), "main"), records.fork(at(200, tid=11), TASK),
                      records.comm(at(300, tid=11), "worker"), records.task_exit(at(400, tid=11)))
        self.assertEqual(
            self.query(recording,
                       "SELECT pid, tid, comm, parent_tid, start_ns, end_ns FROM thread ORDER BY 2, 5"),
            [(10, 10, "main", None, -2**63, 2**63 - 1), (10, 11, "main", 10, 200, 300),
             (10, 11, "worker", 10, 300, 400)])

    def test_context_switches(self):
        recording, other = PerfData(), Who(20, 21, 200, 3)
        recording.add(records.comm(TASK, "main"), records.switch(other, out=False, other=TASK),
                      records.switch(at(200, cpu=3), out=True, preempted=True, other=other))
        self.assertEqual(self.query(recording, """SELECT time_ns, cpu, pid, tid, comm, direction, preempted,
                                                  other_tid FROM context_switch"""),
                         [(200, 3, 10, 10, "main", "out", 1, 21), (200, 3, 20, 21, None, "in", None, 10)])

    def test_cpus(self):
        recording = spe_recording(midrs={0: 0x410FD0C0, 1: 0xC00FAC40, 2: 0x990F1230})
        recording.features |= features.topology([(0, 0), (1, 0), (0, 1)])
        recording.features |= features.numa({0: [0, 1], 4: [2]})
        self.assertEqual(self.query(recording,
                                    "SELECT cpu, midr, core_name, socket, core, numa_node FROM cpu"),
                         [(0, 0x410FD0C0, "Neoverse N1", 0, 0, 0), (1, 0xC00FAC40, "AmpereOne", 0, 1, 0),
                          (2, 0x990F1230, None, 1, 0, 4)])

    def test_trace_info(self):
        recording = spe_recording(config=1 | 1 << 33, period=4096, config1=2, config2=50)
        recording.features |= features.command_line(["perf", "record", "ls"])
        recording.features |= features.text(Feature.HOSTNAME, "h")
        expected = {"producer": "perf", "command_line": "perf record ls", "clock": "perf",
                    "event": "arm_spe_0",
                    "host": "h", "architecture": "arm64", "trace": "spe", "spe_period": "4096",
                    "spe_load_filter": "1", "spe_store_filter": "0", "spe_event_filter": "0x2",
                    "spe_min_latency": "50"}
        facts = dict(self.query(recording, "SELECT key, value FROM trace_info"))
        self.assertEqual({key: facts.get(key) for key in expected}, expected)

    def test_trace_info_has_the_newer_spe_filters(self):
        recording = spe_recording(config=1 << 33 | 1 << 37, config3=0x80, config4=5)
        recording.attribute_size = 144
        expected = {"spe_load_filter_mask": "1", "spe_store_filter_mask": "0", "spe_excluded_events": "0x80",
                    "spe_excluded_data_sources": "0x5"}
        facts = dict(self.query(recording, "SELECT key, value FROM trace_info"))
        self.assertEqual({key: facts.get(key) for key in expected}, expected)

    def test_wall_time(self):
        recording = PerfData()
        sql = "SELECT armtrace_wall_time(time_ns), armtrace_wall_time(NULL) FROM sample"
        recording.add(Sample(TASK, 1))
        self.assertRefused(recording, "no clock data", "-k", sql=sql)
        recording.features |= features.clock_data(10**18, 40)
        self.assertEqual(self.query(recording, sql), [(10**18 + 60, None)])

    def test_losses_are_added_up(self):
        recording, ring = spe_recording(), Ring(cpu=0)
        recording.add(records.lost(TASK, 5), records.lost(TASK, 6), records.lost_samples(TASK, 7))
        for flags in (Aux.TRUNCATED, Aux.COLLISION, Aux.COLLISION):
            recording.add(*ring.deliver(TASK, packets.pc(4) + packets.timestamp(50), flags))
        self.assertEqual(self.query(recording, DIAGNOSTICS),
                         [("aux_collision", 2), ("aux_truncated", 1), ("lost_records", 11),
                          ("lost_samples", 7)])
        self.assertEqual(self.query(self.path, "SELECT count(*) FROM diagnostic WHERE advice = ''"), [(0,)])


class UnreadableTest(recorded.TestCase):
    def test_each_is_named(self):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(tarfile.TarInfo("perf.data"))
        for data, phrase in ((b"", "is empty"), (b"2ELIFREP" + bytes(96), "big-endian"),
                             (gzip.compress(b"PERFILE2"), "gzip archive; unpack it"),
                             (archive.getvalue(), "tar archive"), (b"PK\3\4", "zip archive"),
                             (elf_writer.core({}), "ELF file"), (b"time,pc\n", "is not a recording"),
                             (b"PERFILE2" + bytes(200), "damaged header")):
            with self.subTest(phrase):
                self.path.write_bytes(data)
                self.assertRefused(self.path, str(self.path), phrase)

    def test_missing_file_and_empty_folder(self):
        self.assertRefused(self.path, str(self.path), "No such file")
        self.assertRefused(self.folder, str(self.folder), "holds no recording")

    def test_intel_pt_leaves_the_rest_readable(self):
        recording = PerfData(Event(), Event("intel_pt", 8, ids=(2,)), arch="x86_64")
        recording.add(Record(Type.AUXTRACE_INFO, u32(1, 0) + u64(8)), records.auxtrace(bytes(64), cpu=0),
                      Sample(TASK, 5))
        self.assertEqual(self.queries(recording, ["SELECT pc FROM sample",
                                                  f"SELECT kind, subject, amount FROM {recorded.LOSSES}"]),
                         [[(5,)], [("unsupported_trace", "Intel PT", 64)]])
        self.assertRefused(recording, "Intel PT", sql="SELECT * FROM etm_branch")

    def test_damage_keeps_what_came_before(self):
        recording = PerfData()
        recording.add(Sample(TASK, 5), Record(Type.FINISHED_ROUND, payload=bytes(24)))
        self.assertEqual(self.queries(recording, ["SELECT pc FROM sample", DIAGNOSTICS]),
                         [[(5,)], [("damaged_record", 24)]])
