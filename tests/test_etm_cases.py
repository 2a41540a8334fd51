"""Small traces written by hand, with rows worked out from the packet definitions."""

from fixtures.generator.container import records, snapshot
from fixtures.generator.container.event import Who
from fixtures.generator.etm import frames, recording as etm
from fixtures.generator.etm.packets import (ASYNC, MISPREDICT, OVERFLOW, TRACE_ON, Context, address,
                                            address_with_context, atoms, cancel, commit, context, cycle_count,
                                            exception, start, timestamp, trace_info)
from fixtures.generator.program import a64, elf_writer
from fixtures.generator.program.elf import Symbol
from tests.handmade import BASE, CODE, PID, START, Handmade, framed, machine_code
from tests.support import QueryError, TestCase, query

ROUND = atoms("EENE") + address(BASE + 8)
ROUND_ROWS = [("call", 4, 16), ("conditional", 20, 16), ("return", 24, 8)]
BEGIN = ("trace_on", None, 0)
FORMATTED = etm.Options(sink="formatted")
UNTIMED = etm.Options(etm.Unit(timestamps=False), sink="raw")
KERNEL = 0xFFFF800008000000


class Case(TestCase):
    def new(self, *arguments, **keywords):
        return Handmade(self.scratch(), *arguments, **keywords)

    def assertBranches(self, handmade, expected, decoders=("auto", "opencsd"), **keywords):
        for decoder in decoders:
            self.assertEqual(handmade.branches(decoder=decoder, **keywords), expected, decoder)

    def diagnostics(self, handmade):
        return dict(handmade.query("SELECT kind, message FROM diagnostic"))


class Following(Case):
    def test_the_last_branch_keeps_its_target(self):
        self.assertBranches(self.new().trace(START + ROUND), [BEGIN, *ROUND_ROWS])
        self.assertBranches(self.new().trace(START + atoms("E")), [BEGIN, ROUND_ROWS[0]])

    def test_a_system_call(self):
        trace = START + ROUND + exception(2) + address(BASE + 12) + TRACE_ON + address(BASE + 12) + atoms("E")
        self.assertBranches(self.new().trace(trace),
                            [BEGIN, *ROUND_ROWS, ("call", 8, None), ("trace_on", None, 12), ("jump", 12, 0)])

    def test_left_over_addresses_of_a_unit_that_traced_nothing(self):
        switched_on = ASYNC + trace_info() + address(KERNEL)
        self.assertBranches(self.new().trace(START + ROUND + switched_on * 2), [BEGIN, *ROUND_ROWS])

    def test_a_return_to_the_last_address(self):
        self.assertBranches(self.new().trace(START + atoms("EENE") + address(2**64 - 4) + atoms("E")),
                            [BEGIN, *ROUND_ROWS[:2], ("return", 24, -4 - BASE), ("no_mapping", -4 - BASE, None)])

    def test_branches_that_old_opencsd_lacks(self):
        compare_and_branch, authenticated_return = 0x75000040, 0x5500001F
        handmade = self.new(code=[compare_and_branch, a64.NOP, authenticated_return])
        self.assertBranches(handmade.trace(START + atoms("EE") + address(BASE)),
                            [BEGIN, ("conditional", 0, 8), ("return", 8, 0)])

    def test_atoms_belong_to_the_context_before_them(self):
        handmade = self.new()
        handmade.recording.add(records.comm(handmade.who(pid=77), "other"), event=1)
        handmade.map("/other", [a64.b(8), a64.NOP, a64.b(-8)], pid=77)
        handmade.trace(START + ROUND + context(Context(77)) + atoms("E"))
        self.assertEqual(handmade.query("SELECT comm IS 'other', from_symbol FROM etm_branch WHERE from_pc"),
                         [(0, "program")] * 3 + [(1, "other")])

    def test_cycles_add_up_since_the_row_before(self):
        handmade = self.new(etm.Options(etm.Unit(cycle_threshold=10), sink="raw"))
        begin = ASYNC + trace_info(10) + TRACE_ON + address_with_context(BASE, Context(PID))
        handmade.trace(begin + atoms("E") + cycle_count(1) + atoms("E") + atoms("N") + cycle_count(20)
                       + atoms("E") + cycle_count(300) + address(BASE + 8))
        self.assertEqual(handmade.query("SELECT instructions, cycles FROM etm_branch"),
                         [(0, None), (2, 11), (2, None), (3, 340)])

    def test_thumb_instructions(self):
        thumb = bytes.fromhex("00bf 4ff00100 01e0 00bf 00bf 7047 00bf")  # nop; mov.w; b 12; nop; nop; bx lr
        handmade = self.new(code=thumb)
        to_32_bit = b"\x81\xa0" + PID.to_bytes(4, "little")
        begin = ASYNC + trace_info() + TRACE_ON + address(BASE, 4, thumb=True) + to_32_bit
        handmade.trace(begin + atoms("EE") + address(BASE, 4, thumb=True) + atoms("E"))
        self.assertEqual(handmade.branches(), [BEGIN, ("jump", 6, 12), ("return", 12, 0), ("jump", 6, 12)])
        self.assertEqual(handmade.query(f"SELECT pc - {BASE}, opcode, isa FROM etm_instruction LIMIT 4"),
                         [(0, 0xBF00, "t32"), (2, 0xF04F0001, "t32"), (6, 0xE001, "t32"), (12, 0x4770, "t32")])

    def test_packets(self):
        rows = self.new().trace(START + ROUND + timestamp(1000)).query(
            "SELECT type, hex(bytes), fields FROM etm_packet LIMIT -1 OFFSET 4")
        self.assertEqual([row[::2] for row in rows[-2:]],
                         [("address", f"address={BASE + 8:#x}"), ("timestamp", "timestamp=1000")])
        self.assertEqual("".join(row[2][6:] for row in rows[:-2]), "EENE")
        self.assertEqual("".join(row[1] for row in rows), (ROUND + timestamp(1000)).hex().upper())


class Snapshots(Case):
    def branches(self, unit_type, registers, trace, code, **options):
        core = snapshot.Core(unit_type, registers, "buffer", [snapshot.Dump(BASE, code)])
        folder = snapshot.write(self.scratch(), [core], [snapshot.Buffer("buffer", trace)])
        return query(folder, f"SELECT coalesce(reason, kind), from_pc - {BASE}, to_pc - {BASE} FROM etm_branch",
                     **options)

    def test_speculation(self):
        registers = {"TRCCONFIGR": 0, "TRCTRACEIDR": 1, "TRCIDR0": 0x28000EA1, "TRCIDR1": 0x4100F403,
                     "TRCIDR2": 0x488, "TRCIDR8": 8}
        guesses = atoms("EEEE") + cancel(1) + MISPREDICT + atoms("E") + address(BASE + 8)
        trace = start(BASE) + guesses + commit(4) + atoms("E")
        for decoder in "auto", "opencsd":
            self.assertEqual(self.branches("ETM4", registers, trace, machine_code(CODE), decoder=decoder),
                             [BEGIN, *ROUND_ROWS])

    def test_older_protocols(self):
        code = machine_code([0xE1A00000, 0xEA000000, 0xE1A00000, 0xEAFFFFFB])  # nop; b 12; nop; b 0
        sync, here = bytes(5) + b"\x80", BASE.to_bytes(4, "little")
        cases = {"PTM1.1": (0x411CF312, sync + b"\x08" + here + b"\x29" + b"\x80\x80"),
                 "ETM3.5": (0x410CF250, sync + b"\x08\x29" + here + b"\x8c")}
        for unit_type, (identity, trace) in cases.items():
            registers = {"ETMCR": 0, "ETMIDR": identity, "ETMCCER": 0, "ETMTRACEIDR": 1}
            self.assertEqual(self.branches(unit_type, registers, trace, code),
                             [BEGIN, ("jump", 4, 12), ("jump", 12, 0)], unit_type)


class Gaps(Case):
    def test_unreadable_code_between_readable_ranges(self):
        handmade = self.new()
        handmade.map("/absent", None, BASE + 0x100)
        handmade.trace(START + atoms("ENE") + address(BASE + 0x100) + atoms("EE") + address(BASE) + atoms("E"))
        self.assertBranches(handmade, [BEGIN, ("call", 4, 16), ("return", 24, 0x100), ("no_code", 0x100, 0),
                                       ("call", 4, 16)])
        self.assertIn("/absent", self.diagnostics(handmade)["no_code"])

    def test_the_wrong_binary_is_not_followed(self):
        for wrong in {"build_id": b"another"}, {"machine": 62}:
            handmade = self.new(code=None)
            handmade.map("/program", CODE, build_id=wrong.pop("build_id", b""), **wrong)
            rows = handmade.trace(START + ROUND).query("SELECT reason, from_binary FROM etm_branch")
            self.assertEqual(rows, [("trace_on", None), ("no_code", "/program")])

    def test_a_contradiction_takes_back_the_rows_since_the_last_address(self):
        def check(trace, expected):
            self.assertBranches(self.new(verified=True).trace(START + trace), [BEGIN, *expected])
        check(atoms("NE") + address(BASE + 16) + atoms("E"), [("mismatch", 0, 16), ROUND_ROWS[1]])
        check(atoms("E") + address(BASE + 12) + atoms("E"), [("mismatch", 0, 12), ("jump", 12, 0)])
        check(exception(14) + address(BASE + 12), [("mismatch", 0, None), ("irq", 12, None)])
        check(ROUND + atoms("EN"), [*ROUND_ROWS, ("mismatch", 8, None)])

    def test_a_contradicted_file_without_a_build_id_gives_no_rows(self):
        fits, contradicts = START + ROUND, START + atoms("N")
        rows = self.new().trace(fits + contradicts).branches()
        self.assertEqual(rows, [BEGIN, ("mismatch", 0, None)])
        handmade = self.new().trace(fits, contradicts, fits)
        self.assertBranches(handmade, [BEGIN, ("mismatch", 0, None)] * 3)
        self.assertIn("/program", self.diagnostics(handmade)["mismatch"])
        self.assertBranches(self.new().trace(*[fits] * 101, contradicts), [BEGIN, ("mismatch", 0, None)] * 102)

    def test_damage_does_not_discredit_a_file(self):
        handmade = self.new().trace(START + ROUND + atoms("N") + b"\x08" + START + ROUND)
        self.assertEqual([row for row in handmade.branches() if row in ROUND_ROWS], ROUND_ROWS * 2)

    def test_a_commit_of_more_than_is_open_is_damage(self):
        handmade = self.new().trace(START + ROUND + commit(2) + atoms("EE") + START + ROUND)
        self.assertBranches(handmade, [BEGIN, *ROUND_ROWS, ("bad_packet", 8, 0), *ROUND_ROWS])

    def test_damage_and_overflow_resume_at_the_next_sync(self):
        for damage, reason in (b"\x08\xf7\xf7", "bad_packet"), (OVERFLOW, "overflow"), \
                              (exception(2) + atoms("E"), "bad_packet"), (MISPREDICT, "bad_packet"):
            handmade = self.new().trace(START + ROUND + damage + START + ROUND)
            self.assertBranches(handmade, [BEGIN, *ROUND_ROWS, (reason, 8, 0), *ROUND_ROWS])
            (offset,), = handmade.query(f"SELECT file_offset FROM diagnostic WHERE kind = '{reason}'")
            self.assertEqual((handmade.folder / "perf.data").read_bytes()[offset], damage[0])

    def test_a_cut_fragment_then_a_whole_one(self):
        cut = START + atoms("E") + address(BASE + 16)[:4]
        expected = [BEGIN, ROUND_ROWS[0], ("cut_packet", 16, None), BEGIN, *ROUND_ROWS]
        self.assertBranches(self.new().trace(cut, START + ROUND), expected)
        handmade = self.new(FORMATTED).trace(framed(START + ROUND)[:24], framed(START + ROUND))
        self.assertBranches(handmade, [("cut_packet", None, None), BEGIN, *ROUND_ROWS])

    def test_a_start_without_sync_and_a_barrier(self):
        handmade = self.new(FORMATTED).trace(framed(ROUND + START + ROUND) + frames.BARRIER + framed(START + ROUND))
        self.assertBranches(handmade, [("no_sync", None, 0), *ROUND_ROWS, ("aux_truncated", 8, 0), *ROUND_ROWS])
        self.assertEqual(handmade.query("SELECT amount FROM diagnostic WHERE kind = 'no_sync'"), [(len(ROUND),)])

    def test_a_foreign_trace_id(self):
        handmade = self.new(FORMATTED).trace(framed(START + ROUND, 0x12))
        self.assertEqual(handmade.branches(), [])
        self.assertRegex(self.diagnostics(handmade)["trace_id_mismatch"], "0x12.*0x10")

    def test_a_stretch_without_sync_points_is_bounded(self):
        handmade = self.new().trace(START + atoms("E") + b"\x70" * (3 << 20) + START + ROUND)
        self.assertEqual(handmade.branches(memory="16MB"), [BEGIN, ROUND_ROWS[0], ("limit", 16, 0), *ROUND_ROWS])

    def test_a_long_loop_without_sync_points(self):
        handmade = self.new(code=[a64.NOP, a64.b_ne(-4)]).trace(START + atoms("E" * 24) * 250_000)
        self.assertEqual(handmade.query("SELECT sum(count) FROM etm_edge WHERE kind = 'conditional'"), [(6_000_000,)])

    def test_a_patched_kernel_needs_kcore(self):
        linked, running = [a64.b(8), a64.b_ne(-4), a64.b(-8)], [a64.NOP, a64.b_ne(-4), a64.b(-8)]
        handmade = self.new().trace(start(KERNEL, Context(PID, el=1)) + atoms("NE"))
        handmade.recording.add(records.kernel_mmap(KERNEL, 12), event=1)
        vmlinux = elf_writer.executable(KERNEL, machine_code(linked), [Symbol(KERNEL, 12, "_text")])
        (handmade.folder / "vmlinux").write_bytes(vmlinux)
        self.assertBranches(handmade, [BEGIN, ("mismatch", 0, None)], base=KERNEL)
        folder = handmade.recording.write_kcore(handmade.folder / "with-kcore",
                                                elf_writer.core({KERNEL: machine_code(running)}), "")
        self.assertEqual(query(folder, "SELECT from_pc & 255, el FROM etm_branch WHERE kind = 'jump'"), [(8, 1)])

    def test_a_text_poke_changes_the_code_from_its_time_on(self):
        code = [a64.b(8), a64.b(-4), a64.b(-8)]
        handmade = self.new()
        handmade.recording.add(records.kernel_mmap(KERNEL, 12), records.text_poke(
            Who(time=handmade.ns(5)), KERNEL, machine_code(code[:1]), machine_code([a64.NOP])), event=1)
        (handmade.folder / "vmlinux").write_bytes(
            elf_writer.executable(KERNEL, machine_code(code), [Symbol(KERNEL, 12, "_text")]))
        begin = start(KERNEL, Context(PID, el=1))
        handmade.trace(*(begin + atoms("E") + timestamp(handmade.ticks(ticks)) for ticks in (1, 9)))
        self.assertBranches(handmade, [BEGIN, ("jump", 0, 8), BEGIN, ("jump", 4, 0)], base=KERNEL)


class Times(Case):
    def times(self, handmade):
        rows = handmade.query("SELECT time_ns, time_estimated FROM etm_branch WHERE kind <> 'gap'")
        return [(time and time - handmade.ns(0), estimated) for time, estimated in rows]

    def test_interpolation_by_instructions(self):
        handmade = self.new()
        handmade.trace(START + atoms("E") + timestamp(handmade.ticks(2)) + atoms("EE")
                       + timestamp(handmade.ticks(6)))
        tick = handmade.ns(1) - handmade.ns(0)
        self.assertEqual(self.times(handmade), [(2 * tick, 0), (4 * tick, 1), (6 * tick, 0)])

    def test_zero_timestamps_give_no_times(self):
        handmade = self.new().trace(START + timestamp(0) + ROUND + timestamp(0))
        self.assertEqual(self.times(handmade), [(None, None)] * 3)
        self.assertIn("no_timestamps", self.diagnostics(handmade))

    def test_time_never_runs_backwards(self):
        handmade = self.new()
        order = [1, 2, 3, 900, 5, 6, 4, 8, 9]
        handmade.trace(*(START + atoms("E") + timestamp(handmade.ticks(ticks)) for ticks in order))
        times = self.times(handmade)
        self.assertEqual(times, sorted(times, key=lambda row: row[0]))
        self.assertEqual(times[-1], (handmade.ns(9) - handmade.ns(0), 0))

    def test_each_library_at_its_own_time(self):
        handmade = self.new()
        handmade.map("/later", [a64.b(8), a64.NOP, a64.NOP], ticks=5)
        handmade.trace(START + atoms("E") + timestamp(handmade.ticks(1)) + TRACE_ON
                       + address_with_context(BASE, Context(PID)) + atoms("E") + timestamp(handmade.ticks(9)))
        self.assertBranches(handmade, [BEGIN, ("call", 4, 16), ("trace_on", 16, 0), ("jump", 0, 8)])

    def two_libraries(self, trace):
        handmade = self.new(UNTIMED)
        handmade.map("/later", [a64.b(8), a64.NOP, a64.RET], ticks=5)
        return handmade.trace(trace)

    def test_two_libraries_that_both_fit_are_ambiguous(self):
        self.assertBranches(self.two_libraries(START + atoms("E")), [BEGIN, ("ambiguous_code", 0, None)])

    def test_without_times_the_library_that_fits_ran(self):
        again = TRACE_ON + address_with_context(BASE, Context(PID))
        handmade = self.two_libraries(START + ROUND + again + atoms("EE") + address(BASE + 8) + again + atoms("E"))
        rows = handmade.query("SELECT from_binary, count(*) FROM etm_branch WHERE kind <> 'gap' GROUP BY 1")
        # The last branch fits both, but the later library has replaced the other by then.
        self.assertEqual(rows, [("/later", 3), ("/program", 3)])

    def test_a_mapping_is_no_rival_where_its_file_has_no_code(self):
        handmade = self.new(UNTIMED, code=None)
        handmade.map("/loader", [a64.NOP], BASE - 0x100, verified=True, size=0x10000)
        handmade.map("/program", CODE, ticks=5)
        self.assertBranches(handmade.trace(START + atoms("E")), [BEGIN, ROUND_ROWS[0]], decoders=["auto"])

    def test_strays_leave_the_other_timestamps_as_recorded(self):
        for per_fragment in 1, 4, 400:
            handmade = self.new(code=[a64.NOP, a64.b(-4)])
            ticks = [10**7 + n if n in (0, 10, 11, 200, 201) else n - 10**6 if n == 300 else n for n in range(400)]
            rounds = [atoms("E") + timestamp(handmade.ticks(tick)) for tick in ticks]
            handmade.trace(*(START + b"".join(rounds[n:n + per_fragment]) for n in range(0, 400, per_fragment)))
            times = self.times(handmade)
            self.assertEqual(times, sorted(times, key=lambda row: row[0]))
            self.assertEqual([row for row, tick in zip(times, ticks) if 0 <= tick < 400],
                             [(handmade.ns(tick) - handmade.ns(0), 0) for tick in ticks if 0 <= tick < 400])
            self.assertEqual({row[1] for row, tick in zip(times, ticks) if not 0 <= tick < 400}, {1})
            strays = handmade.query("SELECT sum(amount) FROM diagnostic WHERE kind = 'stray_timestamp'")
            self.assertEqual(strays, [(6,)])

    def test_timestamps_count_whatever_the_metadata_and_the_records_say(self):
        for options in UNTIMED, etm.Options(sink="raw", per_thread=True):
            handmade = self.new(options)
            handmade.trace(START + atoms("E") + timestamp(handmade.ticks(2)))
            self.assertEqual(self.times(handmade), [(handmade.ns(2) - handmade.ns(0), 0)])

    def test_context_ids_of_another_namespace_give_way_to_switch_records(self):
        handmade = self.new()
        handmade.recording.add(records.switch(handmade.who(0), out=False), event=1)
        handmade.trace(start(BASE, Context(54321)) + timestamp(handmade.ticks(1)) + ROUND)
        self.assertEqual(handmade.query("SELECT DISTINCT tid, from_symbol FROM etm_branch WHERE from_pc"),
                         [(PID, "program")])
        self.assertIn("other_namespace", self.diagnostics(handmade))


class Index(Case):
    BLOCKS = "SELECT trace_ids, sync_points, frame_syncs, triggers, size FROM trace_block"

    def setUp(self):
        self.data = frames.format_frames([(0x10, START + ROUND + START), (0x7D, b"\0"), (0x14, START)])
        self.data += frames.BARRIER
        self.handmade = self.new(FORMATTED).trace(self.data)
        self.recording = self.handmade.recording.write(self.handmade.folder / "perf.data")
        self.index = self.handmade.folder / "saved"
        self.expected = [("[16,20]", 2, 1, 1, len(self.data))]

    def blocks(self):
        return query(self.recording, self.BLOCKS, index=self.index)

    def test_it_is_saved_and_reused(self):
        self.assertEqual(self.blocks(), self.expected)
        saved = self.index.stat()
        self.assertEqual(self.blocks(), self.expected)
        self.assertEqual((self.index.stat().st_ino, self.index.stat().st_mtime_ns), (saved.st_ino, saved.st_mtime_ns))

    def test_a_damaged_or_stale_one_is_rebuilt(self):
        self.blocks()
        good = self.index.read_bytes()
        for bad in good[:30], good[:24] + b"\x11" + good[25:], good + b"x", b"":
            self.index.write_bytes(bad)
            self.assertEqual(self.blocks(), self.expected)
            self.assertEqual(self.index.read_bytes(), good)
        emptied = framed(START).ljust(len(self.data), b"\0")
        self.recording.write_bytes(self.recording.read_bytes().replace(self.data, emptied))
        self.assertEqual(self.blocks()[0][0], "[16]")

    def test_another_file_is_left_alone(self):
        self.index.write_text("my notes, which must survive")
        with self.assertRaisesRegex(QueryError, "not an armtrace index"):
            self.blocks()
        self.assertEqual(self.index.read_text(), "my notes, which must survive")
