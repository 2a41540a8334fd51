"""Bare trace buffers, software trace and the older protocols' times."""

from random import Random

from fixtures.generator.container import snapshot
from fixtures.generator.etm import frames, software
from fixtures.generator.etm.packets import (ASYNC, TRACE_ON, Context, address, address_with_context, atoms,
                                            instrumentation, start, timestamp, trace_info)
from fixtures.generator.etm.software import itm_data, stm_bytes, stm_data
from fixtures.generator.etm.unit import Unit
from tests.etm_firmware_seeds import FORMATS, PROTOCOLS, seeds, streams
from tests.handmade import BASE, CODE, machine_code
from tests.support import QueryError, TestCase, queries, query

ROUND = atoms("EENE") + address(BASE + 8)
ROUND_ROWS = [("call", 4, 16), ("conditional", 20, 16), ("return", 24, 8)]
BRANCHES = f"SELECT kind, from_pc - {BASE}, to_pc - {BASE} FROM etm_branch WHERE kind <> 'gap'"
MESSAGES = "SELECT kind, master, channel, value, size, timestamp FROM software_trace"
A32_LOOP = machine_code([0xE1A00000, 0xEA000000, 0xE1A00000, 0xEAFFFFFB])  # nop; b 12; nop; b 0


class Firmware(TestCase):
    def file(self, data):
        path = self.scratch() / "buffer.bin"
        path.write_bytes(data)
        return path

    def image(self):
        return f"{self.file(machine_code(CODE))}@{BASE:#x}"

    def snapshot(self, unit_type, registers, trace, code=b"", layout="source_data"):
        core = snapshot.Core(unit_type, registers, "buffer", [snapshot.Dump(BASE, code)] if code else [])
        return snapshot.write(self.scratch(), [core], [snapshot.Buffer("buffer", trace, layout)])


class BareBuffers(Firmware):
    def test_each_format(self):
        trace = start(BASE) + ROUND
        framed = frames.format_frames([(0x10, trace)])
        port = b"\x12\x34" + frames.FSYNC + framed[:6] + frames.HSYNC + framed[6:]
        for layout, data in ("raw", trace), ("coresight", framed), ("tpiu", port):
            self.assertEqual(query(self.file(data), BRANCHES, format=layout, image=self.image()), ROUND_ROWS)

    def test_sources_and_protocols_are_found(self):
        sources = {0x14: start(BASE) + ROUND, 0x12: start(BASE) + atoms("E"), 0x20: streams()["stm"]}
        path = self.file(frames.format_frames(frames.interleave(sources, Random(1), 9)))
        cpus, rows, messages = queries(path, [
            "SELECT cpu, trace_id, trace_unit FROM cpu",
            "SELECT cpu, count(*) FROM etm_branch WHERE kind <> 'gap' GROUP BY 1",
            "SELECT DISTINCT protocol, trace_id FROM software_trace"], format="coresight", image=self.image())
        self.assertEqual(cpus, [(0, 0x12, "etm4"), (1, 0x14, "etm4")])
        self.assertEqual((rows, messages), ([(0, 1), (1, 3)], [("stm", 0x20)]))
        self.assertEqual(query(path, "SELECT trace_id FROM cpu", format="coresight", trace_id="0x14"), [(0x14,)])

    def test_registers_are_assumed_until_given(self):
        path = self.file(ASYNC + trace_info() + TRACE_ON + address_with_context(BASE, Context(7, vmid=0x01020304))
                         + ROUND)
        assumed = "SELECT message FROM diagnostic WHERE kind = 'assumed_registers'"
        rows, notes = queries(path, [BRANCHES, assumed], format="raw", image=self.image())
        self.assertNotEqual(rows, ROUND_ROWS)
        self.assertIn("TRCIDR2=0x488", notes[0][0])
        rows, notes = queries(path, [BRANCHES, assumed], format="raw", image=self.image(), register="TRCIDR2=0x1088")
        self.assertEqual(rows, ROUND_ROWS)
        self.assertNotIn("TRCIDR2", notes[0][0])

    def test_errors_name_the_cause(self):
        ptm = frames.format_frames([(0x10, streams()["ptm"])])
        for data, options, message in (
                (ptm, {}, "format=coresight"), (ptm, {"format": "coresight"}, "protocol=NAME@0x10"),
                (ptm, {"format": "tpiu"}, "no frame sync"), (b"\x02" * 64, {"format": "coresight"}, "format=raw"),
                (ptm, {"format": "raw", "protocol": "ptm@0x70"}, "trace ID from"),
                (ptm, {"format": "raw", "protocol": "etm5"}, "expected etm4"),
                (ptm, {"format": "raw", "protocol": "ptm", "register": "TRCIDR2=1"}, "no register of that name"),
                (ptm, {"format": "raw", "protocol": "ptm", "register": "ETMCR"}, "a name and a 32-bit value"),
                (ptm, {"format": "raw", "timestamp_hz": "-1"}, "ticks per second"),
                (ptm, {"format": "spe", "profile": "M"}, "bare trace buffer"),
                (ptm, {"format": "spe", "timestamp_hz": "1"}, "for snapshots")):
            with self.assertRaisesRegex(QueryError, message):
                query(self.file(data), BRANCHES, **options)

    def test_every_fuzz_seed_decodes(self):
        for seed in seeds():
            protocol, layout = PROTOCOLS[seed[0] // len(FORMATS)], FORMATS[seed[0] % len(FORMATS)]
            table = "software_trace" if protocol in ("stm", "itm") else "etm_packet"
            rows = query(self.file(seed[1:]), f"SELECT 1 FROM {table}", format=layout, protocol=protocol)
            self.assertGreater(len(rows), 2, (protocol, layout))

    def test_a_source_that_is_not_listed_is_not_in_the_buffer(self):
        registers = Unit().registers(0x10)
        cores = [snapshot.Core("ETM4", registers, "buffer", [snapshot.Dump(BASE, code)])
                 for code in (bytes(28), machine_code(CODE))]
        folder = snapshot.write(self.scratch(), cores, [snapshot.Buffer("buffer", start(BASE) + ROUND)])
        listing = folder / "trace.ini"
        listing.write_text(listing.read_text().replace("etm_0=buffer\n", ""))
        self.assertEqual(query(folder, BRANCHES), ROUND_ROWS)


class Times(Firmware):
    TIMES = "SELECT timestamp, time_ns FROM etm_branch WHERE kind <> 'gap'"

    def test_a_frequency_gives_times_and_durations(self):
        late = 19_200_000 * 86_400
        trace = (start(BASE) + atoms("E") + timestamp(late) + atoms("ENE") + address(BASE + 8)
                 + timestamp(late + 192))
        folder = self.snapshot("ETM4", Unit().registers(0x10), trace, machine_code(CODE))
        call = "SELECT time_ns, duration_ns FROM etm_call WHERE complete"
        self.assertEqual(query(folder, call), [(None, None)])
        self.assertEqual(query(folder, call, timestamp_hz=19_200_000), [(86_400 * 10**9, 10_000)])
        with open(folder / "trace.ini", "a") as metadata:
            metadata.write("[timestamp]\nfrequency=38400000\n")
        self.assertEqual(query(folder, call), [(43_200 * 10**9, 5000)])

    def test_older_protocols_in_binary_and_in_gray_code(self):
        here = BASE.to_bytes(4, "little")
        cases = {"PTM1.1": (0x411CF312, b"\x08" + here + b"\x29", b"\x80"),
                 "ETM3.5": (0x410CF250, b"\x08\x29" + here, b"\x84\x84")}
        for unit_type, (identity, begin, jump) in cases.items():
            for gray in False, True:
                trace = (software.OLD_SYNC + begin + jump + software.old_timestamp(1000, gray=gray)
                         + (b"\x84" if unit_type == "ETM3.5" else jump) + software.old_timestamp(3000, gray=gray))
                registers = {"ETMCR": 1 << 28, "ETMIDR": identity, "ETMCCER": 1 << 22 | (not gray) << 28}
                rows = query(self.snapshot(unit_type, registers, trace, A32_LOOP), self.TIMES, timestamp_hz=10**8)
                self.assertEqual(rows, [(1000, 10_000), (3000, 30_000)], (unit_type, gray))

    def test_exceptions_of_a_cortex_m_with_etmv3(self):
        here = (BASE | 1).to_bytes(4, "little")
        names = {15: "systick", 11: "call", 3: "irq"}
        # A branch of five bytes to Thumb code at BASE, then the exception's number.
        target = bytes([BASE & 0x7E | 0x81, *(BASE >> shift & 0x7F | 0x80 for shift in (7, 14, 21)), BASE >> 28 | 0x50])
        trace = software.OLD_SYNC + b"\x08\x21" + here + b"".join(b"\x84" + target + bytes([n << 1]) for n in names)
        rows = query(self.file(trace), "SELECT exception FROM etm_branch WHERE kind = 'exception'", format="raw",
                     protocol="etm3", profile="M", image=f"{self.file(bytes.fromhex('00bf' * 4))}@{BASE:#x}")
        self.assertEqual([name for name, in rows], list(names.values()))

    def test_cycle_counts_of_ptm(self):
        begin = software.OLD_SYNC + b"\x08" + BASE.to_bytes(4, "little") + b"\x29\x00"
        taken_after = [bytes([0x80 | cycles << 2]) for cycles in (3, 9)]
        registers = {"ETMCR": 1 << 12, "ETMIDR": 0x411CF312, "ETMCCER": 0}
        folder = self.snapshot("PTM1.1", registers, begin + b"".join(taken_after), A32_LOOP)
        self.assertEqual(query(folder, "SELECT cycles FROM etm_branch WHERE kind = 'jump'"), [(3,), (9,)])


class Messages(Firmware):
    def test_stm(self):
        packets = [software.STM_SYNC, software.stm_select(0x41, 0x480), stm_data(0x68), stm_data(0x1234, 2),
                   stm_data(2**64 - 2, 8, timestamp=500), software.stm_flag(700), software.stm_master_error(1)]
        expected = [("data", 0x41, 0x480, 0x68, 1, None), ("data", 0x41, 0x480, 0x1234, 2, None),
                    ("data", 0x41, 0x480, -2, 8, 500), ("flag", 0x41, 0x480, None, None, 700),
                    ("overflow", 0x41, None, 1, 1, None)]
        framed = frames.format_frames([(0x20, b"\x55" + stm_bytes(packets))])
        folder = self.snapshot("STM", {"STMTCSR": 0x20 << 16}, framed, layout="coresight")
        rows, times, notes = queries(folder, [
            MESSAGES, "SELECT time_ns, time_estimated, marked FROM software_trace",
            "SELECT kind, amount FROM diagnostic"], timestamp_hz=10**6)
        self.assertEqual(rows, expected)
        self.assertEqual(times[1:], [(None, None, 0), (500_000, 0, 1), (700_000, 0, 0), (700_000, 1, 0)])
        self.assertEqual(notes, [("lost_messages", 1)])

    def test_stm_across_many_reads_and_after_damage(self):
        begin = [software.STM_SYNC, software.stm_select(1, 2)]
        values = range(40_000)
        data = stm_bytes(begin + [stm_data(value, 4) for value in values] + ["f1", stm_data(9)])
        rows = query(self.file(data + stm_bytes(begin + [stm_data(5)])), "SELECT kind, value FROM software_trace",
                     format="raw")
        self.assertRows(rows, [*(("data", value) for value in values), ("gap", None), ("data", 5)])

    def test_itm(self):
        trace = (b"\x55" + software.ITM_SYNC + itm_data(1, 0x68) + software.itm_local_timestamp(3)
                 + itm_data(2, 0, 4, hardware=True) + software.itm_local_timestamp(300) + software.ITM_OVERFLOW
                 + software.itm_page(2) + itm_data(10, 0xBEEF, 2) + software.itm_global_timestamp(5 << 30 | 7)
                 + b"\x04" + itm_data(1, 1) + software.ITM_SYNC + itm_data(1, 2))
        self.assertEqual(query(self.snapshot("ITM", {}, trace), MESSAGES), [
            ("data", None, 1, 0x68, 1, None), ("local_timestamp", None, None, 3, 1, 3),
            ("hardware", None, 2, 0, 4, None), ("local_timestamp", None, None, 300, 4, 303),
            ("overflow", None, None, None, None, None), ("data", None, 74, 0xBEEF, 2, None),
            ("global_timestamp", None, None, None, None, 5 << 30 | 7), ("gap", None, None, None, None, None),
            ("data", None, 1, 2, 1, None)])

    def test_printf_from_a_pin_without_sync_packets(self):
        path = self.file(b"".join(itm_data(0, byte) for byte in b"boot ok\n"))
        self.assertEqual(query(path, "SELECT group_concat(char(value), '') FROM software_trace",
                               format="raw", protocol="itm"), [("boot ok\n",)])

    def test_a_message_joins_with_the_code_that_was_running(self):
        code = start(BASE) + atoms("E") + timestamp(100) + atoms("N") + timestamp(200) + atoms("E") + timestamp(300)
        messages = stm_bytes([software.STM_SYNC, software.stm_select(1, 2), stm_data(7, timestamp=120),
                              stm_data(8, timestamp=250)])
        rows = query(self.file(frames.format_frames([(0x10, code), (0x20, messages)])), f"""
            SELECT value, (SELECT pc - {BASE} FROM etm_range WHERE time_ns <= m.time_ns ORDER BY time_ns DESC LIMIT 1)
            FROM software_trace m WHERE kind = 'data' AND NOT time_estimated""",
                     format="coresight", image=self.image(), timestamp_hz=10**6)
        self.assertEqual(rows, [(7, 0), (8, 16)])

    def test_ete_instrumentation_joins_with_its_range(self):
        registers = Unit(ete=True).registers(0x10) | {"TRCDEVARCH": 0x47735A13}
        trace = start(BASE) + atoms("E") + instrumentation(1, 42) + atoms("NE") + address(BASE + 8)
        folder = self.snapshot("ETE", registers, trace, machine_code(CODE))
        for decoder in "auto", "opencsd":
            rows = query(folder, f"""SELECT m.kind, value, size, m.el, pc - {BASE} FROM software_trace m
                                     JOIN etm_range r ON r.id = m.etm_id""", decoder=decoder)
            self.assertEqual(rows, [("data", 42, 8, 1, 16)], decoder)


class Corpus(TestCase):
    """The figures are those of OpenCSD 1.8's expected results, and of coresight-decoder's test."""

    def ask(self, name, *statements, **options):
        return queries(self.corpus(f"firmware/{name}"), statements, **options)

    def test_instruction_trace(self):
        self.corpus("firmware/trace_cov_a15/mem_Cortex-A15_0_1_RO_CODE.bin")
        totals = "SELECT count(*), sum(instructions), group_concat(DISTINCT isa) FROM etm_range"
        self.assertEqual(self.ask("trace_cov_a15", totals, "SELECT exception FROM etm_branch WHERE kind = 'exception'"),
                         [[(20, 57, "a32")], [("debug_halt",)] * 2])
        self.assertEqual(self.ask("armv8_1m_branches", totals, "SELECT pc FROM etm_range ORDER BY id DESC LIMIT 1"),
                         [[(34, 209, "t32")], [(0x1E188,)]])

    def test_software_trace(self):
        statements = ("SELECT kind, count(*) FROM software_trace GROUP BY 1",
                      "SELECT count(timestamp) FROM software_trace",
                      "SELECT master, channel, size, value FROM software_trace WHERE kind = 'data'")
        for name, kinds, timed, total, places in (
                ("stm_only", {"data": 5017, "flag": 1255, "frequency": 7}, 2508, 10780814344820, {(0x41, 0, 4)}),
                ("stm-issue-27", {"data": 137, "flag": 23, "frequency": 1}, 23, 157930519873,
                 {(0x40, 0x407, 4), (0x40, 0x480, 4)})):
            found, stamps, data = self.ask(name, *statements)
            self.assertEqual((dict(found), stamps), (kinds, [(timed,)]))
            self.assertEqual((sum(row[3] for row in data), {row[:3] for row in data}), (total, places))
        found, _, data = self.ask("itm_only_raw", *statements)
        self.assertEqual(dict(found), {"data": 20, "hardware": 15, "local_timestamp": 14, "global_timestamp": 9,
                                       "overflow": 4})
        self.assertEqual((sum(row[3] for row in data), {row[1] for row in data}),
                         (6337822398, {0x1, 0x3, 0xA, 0x10, 0x11, 0x4A, 0x8B}))

    def test_a_bare_buffer(self):
        folder = self.corpus("firmware/raw-branches/branches").parent
        program = 0xAAAAE5600000
        images = [f"{folder}/branches@{program:#x}", f"{folder}/ld-2.31.so@0xffff95443000",
                  f"{folder}/libc-2.31.so@0xffff952c0000"]
        ids, totals, starts = self.ask(
            "raw-branches/cstrace.bin", "SELECT trace_id FROM cpu", "SELECT count(*), sum(instructions) FROM etm_range",
            f"SELECT pc - {program}, instructions FROM etm_range WHERE binary LIKE '%/branches'",
            format="coresight", image=images)
        self.assertEqual((ids, totals), ([(0x10,)], [(15054, 74912)]))
        self.assertEqual(sum(count for _, count in starts), 237)
        offsets = [offset for offset, _ in starts]
        offsets = offsets[offsets.index(0x900):offsets.index(0x934) + 1]
        lines = (folder / "expected_edges.txt").read_text().splitlines()
        self.assertEqual(list(zip(offsets, offsets[1:])),
                         [(int(line.split()[0], 16), int(line.split()[3], 16)) for line in lines])
