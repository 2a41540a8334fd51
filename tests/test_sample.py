"""Ordinary samples and their parts, in generated recordings."""

from functools import reduce
from operator import or_
from random import Random

from fixtures.generator import sampling
from fixtures.generator.container import records, sample
from fixtures.generator.container.event import (BRANCH_COUNTERS, BRANCH_HW_INDEX, USUAL_FIELDS, Event, Field,
                                                Flag, Read, Who)
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import ABI_32, ABI_64, BranchEntry, Counter, Sample
from tests import recorded
from tests.recorded import DIAGNOSTICS, TASK, TEXT

LATER = TASK._replace(time=200)
KERNEL = 0xFFFF800008000000 - (1 << 64)
ARM = [f"r{number}" for number in range(11)] + ["fp", "ip", "sp", "lr", "pc"]
ARM64 = [f"x{number}" for number in range(30)] + ["lr", "sp", "pc"]
X86 = "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs".split()


def recording_of(*samples, fields=Field(0), arch="aarch64", **event):
    recording = PerfData(Event(sample_type=USUAL_FIELDS | fields, **event), arch=arch)
    recording.add(*samples)
    return recording


class SampleTest(recorded.TestCase):
    def test_samples_chains_and_branch_stacks_equal_the_truth(self):
        slices = self.slices(12_000)
        recording, samples = sampling.record(slices, period=3, branch_depth=4)
        symbol = slices[0].execution.process.symbol
        expected = [
            [(*s.who, s.ip, symbol(s.ip), 3, "user") for s in samples],
            [(s.who.time, depth, pc, symbol(pc)) for s in samples for depth,
             pc in enumerate(s.callchain[1:])],
            [(s.who.time, depth, b.from_pc, symbol(b.from_pc), b.to_pc, symbol(b.to_pc), b.mispredicted)
             for s in samples for depth, b in enumerate(s.branches)]]
        for threads in (1, 4):
            tables = self.queries(recording, [
                "SELECT pid, tid, time_ns, cpu, pc, symbol, period, mode FROM sample",
                "SELECT f.time_ns, depth, f.pc, f.symbol FROM sample s JOIN sample_frame f ON sample_id = s.id"
                " ORDER BY s.id, depth",
                "SELECT sample.time_ns, depth, from_pc, from_symbol, to_pc, to_symbol, mispredicted"
                " FROM sample_branch JOIN sample ON sample_id = id ORDER BY id, depth"], threads=threads)
            for actual, wanted in zip(tables, expected):
                self.assertRows(actual, wanted, f"{threads} threads")

    def test_any_set_of_fields(self):
        full = Sample(Who(3, 4, 500, 6), 0x1234, address=0x5678, period=9, counters=[Counter(11, 1)],
                      callchain=[0x1234, 0x99], raw=b"abcde", branches=[BranchEntry(1, 2)], regs_user=[21],
                      regs_intr=[22], stack=b"stack", weight=33, data_source=0x142, physical_address=0x9000)
        columns = {
            Field.IP: ("pc", 0x1234), Field.TID: ("tid", 4), Field.TIME: ("time_ns", 500),
            Field.CPU: ("cpu", 6),
            Field.ADDR: ("data_address", 0x5678), Field.PERIOD: ("period", 9), Field.WEIGHT: ("weight", 33),
            Field.DATA_SRC: ("memory_level", "l1d"), Field.PHYS_ADDR: ("data_physical_address", 0x9000),
            Field.READ: ("(SELECT value FROM sample_counter)", 11),
            Field.CALLCHAIN: ("(SELECT pc FROM sample_frame WHERE depth = 1)", 0x99),
            Field.BRANCH_STACK: ("(SELECT to_pc FROM sample_branch)", 2),
            Field.REGS_USER: ("(SELECT value FROM sample_register WHERE kind = 'user')", 21),
            Field.REGS_INTR: ("(SELECT value FROM sample_register WHERE kind = 'interrupt')", 22)}
        sql = f"SELECT {', '.join(name for name, _ in columns.values())} FROM sample"
        for seed in range(25):
            random = Random(seed)
            fields = reduce(or_, (f for f in Field if f != Field.WEIGHT_STRUCT and random.random() < 0.6))
            recording = PerfData(Event(
                sample_type=fields, flags=Flag.FREQ, regs_user=1, regs_intr=2,
                read_format=Read(random.randrange(32)),
                branch_sample_type=random.choice((0, BRANCH_HW_INDEX, BRANCH_HW_INDEX | BRANCH_COUNTERS))))
            recording.add(full)
            expected = tuple(value if field in fields else None for field, (_, value) in columns.items())
            self.assertEqual(self.query(recording, sql), [expected], fields)

    def test_events_with_different_fields(self):
        recording = PerfData(Event("first", ids=(1, 2), period=7),
                             Event("second", ids=(3,), sample_type=USUAL_FIELDS | Field.ADDR | Field.PERIOD))
        recording.add(Sample(TASK, 1, address=5, period=6), event=1)
        recording.add(Sample(TASK, 2))
        self.assertEqual(self.query(recording, "SELECT event, pc, data_address, period, cpu FROM sample"),
                         [("second", 1, 5, 6, 0), ("first", 2, None, 7, 0)])

    def test_group_read(self):
        recording = PerfData(Event("leader", sample_type=USUAL_FIELDS | Field.READ, read_format=Read(31)),
                             Event("member", ids=(2,)))
        recording.add(Sample(TASK, 1, counters=[Counter(50, 1), Counter(60, 2)], time_enabled=9,
                             time_running=8))
        rows = self.query(recording,
                          "SELECT position, event, value, enabled_ns, running_ns FROM sample_counter")
        self.assertEqual(rows, [(0, "leader", 50, 9, 8), (1, "member", 60, 9, 8)])

    def test_chain_through_the_kernel_with_deferred_user_frames(self):
        chain = [sample.CONTEXT_KERNEL, KERNEL, sample.CONTEXT_DEFERRED, 77]
        recording = recording_of(self.program("app", "inner", "outer"),
                                 Sample(LATER, KERNEL, records.KERNEL, callchain=chain),
                                 records.callchain_deferred(LATER, 77, [TEXT, TEXT + 20]),
                                 fields=Field.CALLCHAIN)
        self.assertEqual(self.query(recording, "SELECT depth, mode, pc, symbol FROM sample_frame"),
                         [(0, "kernel", KERNEL, None), (1, "user", TEXT, "inner"),
                          (2, "user", TEXT + 20, "outer")])

    def test_branch_kinds_and_cycles(self):
        branches = [BranchEntry(8, 16, True, 12, 4), BranchEntry(24, 32, type=6), BranchEntry(0, 40)]
        recording = recording_of(Sample(TASK, 1, branches=branches), fields=Field.BRANCH_STACK)
        self.assertEqual(self.query(recording,
                                    "SELECT from_pc, kind, mispredicted, cycles FROM sample_branch"),
                         [(8, "call", 1, 12), (24, "return", 0, None), (None, None, 0, None)])

    def test_a_guest_is_not_named_from_the_host(self):
        recording = recording_of(self.program("app", "main"), Sample(LATER, TEXT, mode=5))
        self.assertEqual(self.query(recording, "SELECT mode, symbol FROM sample"), [("guest_user", None)])

    def test_a_short_sample_is_reported_and_skipped(self):
        recording = recording_of(Sample(TASK, 1), records.Record(records.Type.SAMPLE, bytes(8)),
                                 Sample(TASK, 2))
        self.assertEqual(self.queries(recording, ["SELECT pc FROM sample", DIAGNOSTICS]),
                         [[(1,), (2,)], [("damaged_record", 16)]])

    def test_time_filters_find_samples_out_of_order(self):
        times = Random(1).sample(range(1, 20_001), 20_000)
        recording = recording_of(*(Sample(TASK._replace(time=time), time) for time in times))
        within, ordered = self.queries(recording, ["SELECT pc FROM sample WHERE time_ns BETWEEN 500 AND 599",
                                                   "SELECT pc FROM sample ORDER BY time_ns LIMIT 2"])
        self.assertEqual(within, [(time,) for time in times if 500 <= time <= 599])
        self.assertEqual(ordered, [(1,), (2,)])


class RegisterTest(recorded.TestCase):
    def registers(self, arch, abi, numbers):
        """Each register holds 100 plus its number. Returns the registers by name, and sample.sp."""
        recording = recording_of(Sample(TASK, 1, abi=abi, regs_user=[100 + number for number in numbers]),
                                 fields=Field.REGS_USER, arch=arch, regs_user=sum(1 << n for n in numbers))
        rows, [(sp,)] = self.queries(recording, ["SELECT name, value - 100 FROM sample_register",
                                                 "SELECT sp - 100 FROM sample"])
        return rows, sp

    def test_names(self):
        for arch, abi, names in (("armv7l", ABI_32, ARM), ("aarch64", ABI_64, ARM64),
                                 ("armv8l", ABI_64, ARM64),
                                 ("armv8l", ABI_32, ARM), ("i686", ABI_32, X86),
                                 ("x86_64", ABI_64, X86 + [f"r{number}" for number in range(8, 16)])):
            with self.subTest(arch=arch, abi=abi):
                self.assertEqual(self.registers(arch, abi, range(len(names))),
                                 (list(zip(names, range(64))), names.index("sp")))

    def test_32_bit_process_on_a_64_bit_kernel(self):
        self.assertEqual(self.registers("aarch64", ABI_32, range(33)),
                         ([*zip(ARM[:15], range(15)), ("pc", 32)], 13))
        self.assertEqual(self.registers("aarch64", ABI_32, [30, 31]), ([("lr", 30), ("sp", 31)], 31))
        self.assertEqual(self.registers("x86_64", ABI_32, range(24)), (list(zip(X86, range(16))), 7))

    def test_unrecorded_registers_are_absent(self):
        self.assertEqual(self.registers("aarch64", ABI_64, [3, 46]), ([("x3", 3), ("vg", 46)], None))
        kernel_thread = recording_of(Sample(TASK, 1), fields=Field.REGS_USER, regs_user=1 << 31)
        self.assertEqual(self.queries(kernel_thread,
                                      ["SELECT * FROM sample_register", "SELECT sp FROM sample"]),
                         [[], [(None,)]])

    def test_unknown_architecture_keeps_the_values(self):
        self.assertEqual(self.registers("riscv64", ABI_64, [2, 7]), ([(None, 2), (None, 7)], None))

    def test_sp_prefers_the_interrupts_registers(self):
        recording = recording_of(Sample(TASK, 1, regs_user=[5], regs_intr=[6]), regs_user=1 << 31,
                                 regs_intr=1 << 31, fields=Field.REGS_USER | Field.REGS_INTR)
        self.assertEqual(self.query(recording, "SELECT sp FROM sample"), [(6,)])
