"""What each SPE packet becomes in spe_record."""

from fixtures.generator.container import features, records
from fixtures.generator.container.ring import Ring
from fixtures.generator.spe import packets as p
from fixtures.generator.spe.packets import Events
from tests import recorded
from tests.recorded import TASK, TEXT, spe_recording
from tests.support import signed

N1, V1, V3 = 0x413FD0C1, 0x411FD401, 0x410FD840
AMPERE_ONE, HIP12, UNKNOWN = 0xC00FAC40, 0x480FD060, 0x990F1230
SUBCLASS_COLUMNS = """conditional indirect call return atomic exclusive acquire_release simd floating_point
    sve sme predicated gather_scatter vector_bits tile_bits memory_tags memory_copy memory_set
    system_register gcs gcs_by_branch""".split()


class FieldTest(recorded.TestCase):
    def decode(self, columns, *bodies, **options):
        """Each body becomes a record of a raw file."""
        self.path.write_bytes(b"".join(body + p.END for body in bodies))
        return self.query(self.path, f"SELECT {columns} FROM spe_record", format="spe", **options)

    def test_subclasses(self):
        cases = [
            (p.other(), "other", {}),
            (p.other(conditional=True), "other", {"conditional": 1}),
            (p.other(simd=True, floating_point=True), "other", {"simd": 1, "floating_point": 1}),
            (p.sve(256, predicated=True), "other", {"sve": 1, "predicated": 1, "vector_bits": 256}),
            (p.sve(4096, floating_point=True), "other", {"sve": 1, "floating_point": 1}),
            (p.sme(256), "other", {"sme": 1, "tile_bits": 256}),
            (p.sme(262_144), "other", {"sme": 1, "tile_bits": 262_144}),
            (p.sme(None, floating_point=True), "other", {"sme": 1, "floating_point": 1}),
            (p.memory(), "load", {}),
            (p.memory(p.UNSPECIFIED, store=True), "store", {}),
            (p.memory(p.SIMD), "load", {"simd": 1}),
            (p.memory(p.ALLOCATION_TAG, store=True), "store", {"memory_tags": 1}),
            (p.memory(p.SYSTEM_REGISTER), "load", {"system_register": 1}),
            (p.memory(p.MEMORY_COPY), "load", {"memory_copy": 1}),
            (p.memory(p.MEMORY_SET, store=True), "store", {"memory_set": 1}),
            (p.extended_memory(atomic=True, ordered=True), "load", {"atomic": 1, "acquire_release": 1}),
            (p.extended_memory(store=True, exclusive=True), "store", {"exclusive": 1}),
            (p.sve_memory(2048, gather=True), "load", {"sve": 1, "gather_scatter": 1, "vector_bits": 2048}),
            (p.sve_memory(32, store=True, predicated=True), "store",
             {"sve": 1, "predicated": 1, "vector_bits": 32}),
            (p.gcs_memory(store=True), "store", {"gcs": 1, "gcs_by_branch": 1}),
            (p.gcs_memory(by_call_or_return=False), "load", {"gcs": 1}),
            (p.branch(conditional=True, indirect=True), "branch", {"conditional": 1, "indirect": 1}),
            (p.branch(kind="call", gcs=True), "branch", {"call": 1, "gcs": 1}),
            (p.branch(kind="return", indirect=True), "branch", {"return": 1, "indirect": 1}),
        ]
        rows = self.decode(f"operation, {', '.join(SUBCLASS_COLUMNS)}", *(case[0] for case in cases))
        self.assertRows([(row[0], {name: value for name, value in zip(SUBCLASS_COLUMNS, row[1:]) if value})
                         for row in rows], [case[1:] for case in cases])

    def test_fields_that_a_record_does_not_have_are_null(self):
        self.assertEqual(
            self.decode("operation, call, indirect, atomic, subclass", p.branch(), p.branch(kind="jump"),
                        p.memory(),
                        p.operation(p.CLASS_MEMORY, 0x80), p.operation(3, 0), p.pc(4)),
            [("branch", None, 0, None, "branch"), ("branch", 0, 0, None, "branch"),
             ("load", None, None, 0, "general"),
             ("load", None, None, None, None), (None,) * 5, (None,) * 5])

    def test_event_bits(self):
        names = [event.name.lower().replace("sme_unit", "coprocessor") for event in Events]
        rows = self.decode(f"events, {', '.join(names)}", *(p.events(event.value) for event in Events))
        self.assertRows(rows, [(event.value, *(other is event for other in Events)) for event in Events])

    def test_event_packet_sizes(self):
        self.assertEqual(self.decode("events, retired, llc_miss", p.events(2, 1), p.events(1 << 63 | 512),
                                     p.pc(4)),
                         [(2, 1, 0), (signed(1 << 63 | 512), 0, 1), (None, None, None)])

    def test_events_that_a_core_does_not_report_are_null(self):
        columns, body = "retired, misaligned, l2d_miss, streaming_sve", p.events(1 << 24 | 2)
        for midr, expected in ((N1, (1, None, None, None)), (V1, (1, 0, None, None)), (V3, (1, 0, 0, None)),
                               (UNKNOWN, (1, 0, 0, 1))):
            self.assertEqual(self.decode(columns, body, midr=hex(midr)), [expected])

    def test_counters(self):
        columns = ("pc, total_latency, issue_latency, translation_latency, alternate_issue_latency,"
                   " latency_saturated")
        self.assertEqual(
            self.decode(columns, p.counter(0, 7, extended=True) + p.pc(4),
                        p.counter(1, 0xFFF) + p.counter(2, 0),
                        p.counter(4, 0xFFFF), p.counter(0, 0x1000), p.counter(17, 5) + p.pc(8)),
            [(4, 7, None, None, None, 0), (None, None, 0xFFF, 0, None, 1),
             (None, None, None, None, 0xFFFF, 1),
             (None, 0x1000, None, None, None, 0), (8, None, None, None, None, None)])

    def test_implementation_defined_indexes(self):
        self.assertEqual(self.decode("other_addresses, other_counters", p.pc(4),
                                     p.address(6, 9) + p.counter(7, 1) + p.counter(31, 2), p.address(16, 3)),
                         [(None, None), ('{"6":9}', '{"7":1,"31":2}'), ('{"16":3}', None)])

    def test_code_addresses(self):
        kernel = 0xFFFF800008001000
        self.assertEqual(
            self.decode("pc, el, security, target_pc, target_el, previous_target_pc",
                        p.pc(kernel, 2) + p.target(TEXT) + p.previous_target(kernel - 8, 2),
                        p.pc(0x8000, 2, nse=True), p.pc(0x8000, 3, non_secure=False)),
            [(signed(kernel), 2, "nonsecure", TEXT, 0, signed(kernel - 8)),
             (0x8000, 2, "realm", None, None, None),
             (0x8000, 3, "secure", None, None, None)])

    def test_data_addresses(self):
        user, kernel = 0xFFFF_F7A0_1234, 0xFFFF_0000_1234_5678
        self.assertEqual(self.decode("data_address, cache_line, data_tag",
                                     p.pc(kernel, 2) + p.data_address(user),
                                     p.data_address(user, 0xB4), p.data_address(kernel, 0xF3)),
                         [(user, user - 0x34, 0), (user, user - 0x34, 0xB4),
                          (signed(kernel), signed(kernel - 0x38), 0xF3)])
        physical = "data_physical_address, data_physical_tag, data_tag_checked, data_security"
        self.assertEqual(self.decode(physical,
                                     p.physical_address(1 << 55, checked=True, tag=5)),
                         [(1 << 55, 5, 1, "nonsecure")])

    def test_contexts(self):
        self.assertEqual(self.decode("tid, context_el1, context_el2", p.context(5),
                                     p.context(5) + p.context(6, 2),
                                     p.context(6, 2) + p.context(5), p.pc(4)),
                         [(5, 5, None), (6, 5, 6), (6, 5, 6), (None, None, None)])

    def test_unknown_packets_are_skipped_by_their_length(self):
        unknown = [b"\x05", b"\x50\x01\x01", b"\xf0" + b"\x71" * 8, b"\x24\xb0" + b"\x01" * 8]
        self.assertEqual(self.decode("pc", *(packet + p.pc(4) for packet in unknown),
                                     p.alignment(16, 0) + p.pc(8)),
                         [(4,)] * 4 + [(8,)])
        self.assertCountEqual(self.query(self.path, f"SELECT kind, amount FROM {recorded.LOSSES}", format="spe"),
                              [("no_timestamps", None), ("unknown_packet", 4)])

    def test_packet_rows(self):
        self.path.write_bytes(p.pc(16, 1) + bytes(3) + p.counter(17, 5) + b"\x05" + p.END)
        self.assertEqual(
            self.query(self.path, "SELECT file_offset, type, packet_index, fields FROM spe_packet",
                       format="spe"),
            [(0, "address", 0, "pc=0x10 el=1 security=nonsecure"), (9, "padding", None, None),
             (12, "counter", 17, "index_17=5"), (16, "unknown", None, None), (17, "end", None, None)])

    def test_names_of_targets_and_data(self):
        recording = spe_recording()
        trace = p.context(10) + p.target(TEXT + 16) + p.data_address(0x9008, 7) + p.timestamp(200)
        recording.add(self.program("app", "first", "second"),
                      records.mmap2(TASK, 0x9000, 0x1000, "[heap]", prot=3),
                      *Ring(cpu=0).deliver(TASK, trace))
        self.assertEqual(self.query(recording, "SELECT target_symbol, data_mapping, period FROM spe_record"),
                         [("second", "[heap]", 256)])


class DataSourceTest(recorded.TestCase):
    def sources(self, recording, bodies, cpus, **options):
        for cpu in cpus:
            recording.add(records.auxtrace(b"".join(body + p.END for body in bodies), cpu=cpu, tid=10))
        return self.query(recording, "SELECT cpu, data_source_raw, data_source FROM spe_record", **options)

    def test_each_cpu_has_its_own_table(self):
        tables = {
            N1: {0: "l1d", 8: "l2", 9: "peer_core", 10: "local_cluster", 11: "system_cache",
                 12: "peer_cluster",
                 13: "remote", 14: "dram"},
            AMPERE_ONE: {8: "l1d", 9: "l2", 0: "peer_core", 3: "system_cache", 5: "remote", 7: "dram"},
            HIP12: {18: "l1d", 16: "l2", 17: "l2", 0: "peer_core", 1: "peer_core", 2: "l3", 3: "l3",
                    4: "peer_cluster", 5: "peer_cluster", 6: "remote", 7: "remote", 8: "dram",
                    9: "remote_dram",
                    13: "io"},
            UNKNOWN: {}}
        values = [*range(22), 0x100]
        rows = self.sources(spe_recording(midrs=dict(enumerate(tables))),
                            [p.memory() + p.data_source(value, 2) for value in values], range(len(tables)))
        self.assertRows(rows, [(cpu, value, table.get(value)) for cpu, table in enumerate(tables.values())
                               for value in values])

    def test_only_loads_with_the_packet_have_a_source(self):
        self.assertEqual(self.sources(spe_recording(midrs={0: N1}),
                                      [p.memory(), p.memory(store=True) + p.data_source(0)], [0]),
                         [(0, None, None), (0, 0, None)])

    def test_where_the_midr_comes_from(self):
        load = [p.memory() + p.data_source(8)]
        for midrs, options, cpu, expected in ((None, {}, 3, "l2"),
                                              (None, {"midr": hex(AMPERE_ONE)}, 3, "l1d"),
                                              ({0: AMPERE_ONE, 1: AMPERE_ONE}, {}, -1, "l1d"),
                                              ({0: N1, 1: AMPERE_ONE}, {}, -1, None)):
            recording = spe_recording(midrs=midrs)
            recording.features |= features.cpuid(N1)
            self.assertEqual(self.sources(recording, load, [cpu], **options)[0][2], expected,
                             (midrs, options))


class RealRecordTest(recorded.TestCase):
    """The values are those that the corpus's README gives."""

    def records(self, name, columns):
        return self.query(self.corpus(f"spe/{name}.spe"), f"SELECT {columns} FROM spe_record", format="spe")

    def test_windows_perf(self):
        columns = ("operation, retired, conditional, indirect, el, pc, target_pc, issue_latency,"
                   " total_latency, timestamp")
        branch = ("branch", 1, 1, 0, 0, 0x7FFDBF2143E0, 0x7FFDBF214408)
        self.assertEqual(self.records("wperf-branch-endpkt", columns), [(*branch, 39, 40, None)])
        self.assertEqual(self.records("wperf-branch-ts", columns), [(*branch, 41, 42, 3913207673451)])

    def test_quipper(self):
        name = "quipper-el2-context-2rec"
        self.assertEqual(self.records(name, "operation, pc, total_latency, issue_latency, tid, timestamp"),
                         [("load", signed(0xFFFFBA66EDA1C2D0), 12, 4, 0x5F80, 44731163950),
                          ("branch", signed(0xFFFFBA66EDEFB0E0), 17, 16, 0xE, 44731164045)])
        load = "el, data_address, retired, l1d_access, tlb_access, translation_latency, data_source_raw"
        self.assertEqual(self.records(name, load)[0], (2, signed(0xFFFF0E3703096B28), 1, 1, 1, 1, 0))
        self.assertEqual(self.records(name, "conditional, not_taken, target_pc")[1],
                         (1, 1, signed(0xFFFFBA66EDEFB0E4)))
