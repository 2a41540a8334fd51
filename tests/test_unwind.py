"""Call chains from stack dumps, held against the emulator's call stack, perf, and the corpus."""

import csv
import os
import platform

from fixtures.generator import unwinding
from fixtures.generator.binary import u64
from fixtures.generator.container import records
from fixtures.generator.container.event import USUAL_FIELDS, Event, Field, Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import CONTEXT_KERNEL, CONTEXT_USER, BranchEntry, Sample
from fixtures.generator.program import elf_writer
from fixtures.generator.unwinding import ARM, ARM64, X86, X86_64

from . import support
from .symbol_support import (ARM_GCC, BASE, GCC, PID, WORKLOADS, TestCase, build_id_of, code_segments, mappings_of,
                             put, run, symbols_of)

WHO = Who(PID, PID, 1000)
GDB_SIGUSR1, GDB_SIGUSR2 = 30, 31
BARE = ("-DBARE", "-nostdlib", "-static", "-fno-stack-protector")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
# mov x8, #__NR_rt_sigreturn; svc #0, as the kernel has it in its vdso
SIGNAL_RETURN = bytes.fromhex("681180d2010000d4")


def seed_recording():
    """For the fuzzer: a stack of return addresses into a program of the sysroot."""
    program = support.SYSROOT / "usr/bin/shapes"
    addresses = [BASE + address + 8 for address, size in symbols_of(program).values() if size > 16]
    data = PerfData(ARM64.event())
    data.add(*mappings_of(program, "/usr/bin/shapes"))
    for pc in addresses[:4]:
        data.add(Sample(WHO, pc, regs_user=[0] * 29 + [0x7010, addresses[0], 0x7000, pc], stack=u64(*addresses[:24])))
    return data


class ChainCase(TestCase):
    def chains(self, column="pc", **options):
        chains = {}
        for sample, value in self.rows(f"SELECT sample_id, {column} FROM sample_frame", **options):
            chains.setdefault(sample, []).append(value)
        return list(chains.values())


class AgainstEmulator(ChainCase):
    def sample(self, machine, *flags, compiler):
        self.require(machine.emulator)
        self.program = self.compile(WORKLOADS / "unwinding.c", "-O2", "-static", *flags, compiler=compiler)
        symbols = {name: address & ~1 if machine == ARM else address
                   for name, (address, _) in symbols_of(self.program).items()}
        signals = {} if "-DBARE" in flags else {
            symbols["large_frame"]: (GDB_SIGUSR1, symbols["handle"]),
            symbols["variadic"]: (GDB_SIGUSR2, symbols["handle_with_details"])}
        moments = unwinding.run(self.program, machine, symbols["main"], signals)
        self.assertGreater(len(moments), 200)
        self.write(machine, moments)
        return moments

    def write(self, machine, moments):
        data, segments = PerfData(machine.event(), arch=machine.name), code_segments(self.program)
        data.add(*(records.mmap2(WHO, address, size, "/program", offset, build_id=build_id_of(self.program))
                   for offset, address, size in segments))
        outside = {pc for moment in moments for pc in moment.chain
                   if not any(0 <= pc - address < size for _, address, size in segments)}
        if outside:  # the emulator's stand-in for the vdso
            put(self.symfs / "vdso", elf_writer.executable(0x1000, SIGNAL_RETURN * 2, [], build_id=b"vdso"))
            data.add(records.mmap2(WHO, min(outside), 0x1000, "/vdso", 0x1000, build_id=b"vdso"))
        data.add(*(moment.sample(machine, WHO) for moment in moments))
        data.write(self.trace)

    def check(self, machine, *flags, compiler, complete=True):
        with self.subTest(flags):
            moments = self.sample(machine, *flags, compiler=compiler)
            chains = self.chains()
            self.assertEqual(len(chains), len(moments))
            own = [range(address, address + size) for name, (address, size) in symbols_of(self.program).items()
                   if f" {name}(" in (WORKLOADS / "unwinding.c").read_text() and name != "sigaction"]
            for chain, moment in zip(chains, moments):
                # Most of 32-bit Arm's C library has no tables.
                may_stop = machine == ARM and not any(chain[-1] in span for span in own)
                length = min(len(chain), len(moment.chain)) if may_stop else len(moment.chain)
                self.assertEqual([*map(hex, chain[:length])], [*map(hex, moment.chain[:length])])
            if complete:
                self.assertEqual(self.rows("SELECT DISTINCT chain_end FROM sample"), [("complete",)])

    def test_arm64(self):
        for flags in (["-fno-omit-frame-pointer"], ["-fomit-frame-pointer"], ["-mbranch-protection=pac-ret+leaf"],
                      ["-g", *NO_TABLES]):
            self.check(ARM64, *flags, compiler=GCC)

    def test_arm_with_exception_tables(self):
        for mode in "-mthumb", "-marm":
            for frames in "-fomit-frame-pointer", "-fno-omit-frame-pointer", "-O0":
                self.check(ARM, mode, frames, "-funwind-tables", compiler=ARM_GCC, complete=False)

    def test_arm_with_debug_frame(self):
        self.check(ARM, "-g", *BARE, compiler=ARM_GCC, complete=False)

    def test_arm_from_clang(self):
        self.check(ARM, "--target=armv7a-linux-gnueabihf", "-mthumb", "-funwind-tables", "-fuse-ld=lld",
                   "-Wl,--defsym=__aeabi_unwind_cpp_pr0=0,--defsym=__aeabi_unwind_cpp_pr1=0", *BARE, compiler="clang",
                   complete=False)

    def test_x86(self):
        for machine, target in (X86_64, "x86_64"), (X86, "i686"):
            for frames in "-fomit-frame-pointer", "-fno-omit-frame-pointer":
                self.check(machine, f"--target={target}-linux-gnu", "-fuse-ld=lld", "-fasynchronous-unwind-tables",
                           "-fno-pic", frames, *BARE, compiler="clang", complete=False)

    def test_frame_pointers_where_there_are_no_tables(self):
        moments = self.sample(ARM64, "-fno-omit-frame-pointer", *NO_TABLES, *BARE, compiler=GCC)
        for chain, moment in zip(self.chains(), moments):
            # Like the kernel's walk, this misses the caller of a function that has no frame at the moment.
            self.assertIn(chain, (moment.chain, [moment.chain[0], *moment.chain[2:]]))

    def test_chain_ends_where_it_cannot_be_followed(self):
        moments = self.sample(ARM64, compiler=GCC)
        deepest = max(moments, key=lambda moment: len(moment.chain))
        self.write(ARM64, [deepest._replace(stack=deepest.stack[:40])])
        chain, = self.chains()
        self.assertLess(len(chain), len(deepest.chain))
        self.assertEqual(chain, deepest.chain[:len(chain)])
        self.assertEqual(self.rows("SELECT chain_end FROM sample"), [("dump_ended",)])
        self.assertEqual(self.rows("SELECT kind, amount FROM diagnostic"), [("stack_dump_ended", 1)])
        self.program.unlink()
        self.assertEqual(self.rows("SELECT stack, chain_end FROM sample"), [("[program]", "no_binary")])

    def test_nothing_is_guessed_on_arm_without_tables(self):
        moments = self.sample(ARM, *NO_TABLES, *BARE, compiler=ARM_GCC)
        for chain, moment in zip(self.chains(), moments):
            self.assertEqual(chain, moment.chain[:len(chain)])
        self.assertIn(("no_rule",), self.rows("SELECT DISTINCT chain_end FROM sample"))


class RecordedChains(ChainCase):
    SOURCE = """.macro function name
.type \\name, %function
\\name: .cfi_startproc
.endm
.macro end name
.cfi_endproc
.size \\name, . - \\name
.endm
function leaf; nop; ret; end leaf
function middle; stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8
mov x29, sp; nop; bl leaf; end middle
function never_called; nop; end never_called
function outer; bl middle; nop; end outer
function binder; .cfi_rel_offset 30, 8; nop; end binder
"""

    def setUp(self):
        super().setUp()
        self.library = self.compile(self.SOURCE, "-shared", "-nostdlib")
        self.at = {name: BASE + address for name, (address, _) in symbols_of(self.library).items()}

    def stacks(self, event, *samples):
        data = PerfData(event)
        data.add(*mappings_of(self.library, "/program"), *samples)
        data.write(self.trace)
        return [stack for stack, in self.rows("SELECT stack FROM sample ORDER BY id")]

    def test_caller_is_looked_up_inside_its_call(self):
        chain = [CONTEXT_KERNEL, 1 << 63, CONTEXT_USER, self.at["leaf"], self.at["never_called"], self.at["outer"] + 4]
        event = Event(sample_type=USUAL_FIELDS | Field.CALLCHAIN)
        self.assertEqual(self.stacks(event, Sample(WHO, 1 << 63, records.KERNEL, callchain=chain),
                                     Sample(WHO, self.at["leaf"] - 4)),
                         ["outer;middle;leaf;[unknown]", "[program]"])
        self.assertEqual(self.rows("SELECT pc, symbol, symbol_offset, is_return_address, time_ns, tid, event, period "
                                   "FROM sample_frame WHERE depth = 2"),
                         [(self.at["never_called"], "middle", 16, 1, 1000, PID, "cycles", 1)])

    def test_caller_of_a_leaf_comes_from_the_link_register(self):
        event = Event(sample_type=USUAL_FIELDS | Field.CALLCHAIN | Field.REGS_USER, regs_user=1 << 30)
        signed = self.at["never_called"] | 0x2a << 48
        samples = [Sample(WHO, pc, callchain=[CONTEXT_USER, pc, self.at["outer"] + 4], regs_user=[signed])
                   for pc in (self.at["leaf"], self.at["middle"] + 8)]
        self.assertEqual(self.stacks(event, *samples), ["outer;middle;leaf", "outer;middle"])

    def test_hardware_call_stack_is_the_chain(self):
        event = Event(sample_type=USUAL_FIELDS | Field.CALLCHAIN | Field.BRANCH_STACK, branch_sample_type=1 << 11)
        calls = [BranchEntry(self.at["middle"] + 12, self.at["leaf"]), BranchEntry(self.at["outer"], self.at["middle"])]
        sample = Sample(WHO, self.at["leaf"], callchain=[CONTEXT_USER, self.at["leaf"], 0x1234], branches=calls)
        self.assertEqual(self.stacks(event, sample), ["outer;middle;leaf"])

    def test_frame_pointers_lead_through_generated_code(self):
        jit, stack = 2 * BASE, 0x7000_0000
        put(self.beside / f"perf-{PID}.map", f"{jit:x} 100 compiled\n")
        registers = [0] * 29 + [stack + 16, 0, stack, jit + 8]
        dump = bytes(16) + u64(stack + 48, self.at["never_called"], 0, 0, 0, self.at["outer"] + 4)
        sample = Sample(WHO, jit + 8, regs_user=registers, stack=dump)
        anonymous = records.mmap2(WHO, jit, 0x1000, "//anon", prot=7)
        self.assertEqual(self.stacks(ARM64.event(), anonymous, sample), ["outer;middle;compiled"])

    def test_lazy_binding_whose_table_leaves_out_what_the_plt_pushed(self):
        dump = u64(0, self.at["never_called"], 0, self.at["outer"] + 4)
        sample = Sample(WHO, self.at["binder"], regs_user=[0] * 31 + [0x7000, self.at["binder"]], stack=dump)
        self.assertEqual(self.stacks(ARM64.event(), sample), ["outer;middle;binder"])

    def test_inlined_frames(self):
        source = put(self.folder / "a.c", "static inline int inner(volatile int *p) { return *p; }\n"
                                          "int outer(int *p) { return inner(p); }\n")
        self.library = self.compile(source, "-O2", "-g", "-shared", "-nostdlib")
        self.assertEqual(self.stacks(Event(), Sample(WHO, BASE + symbols_of(self.library)["outer"][0])), ["outer"])
        self.assertEqual(self.rows("SELECT stack FROM sample", inline=1), [("outer;inner",)])


class AgainstPerf(ChainCase):
    def test_live_recording_with_libraries_and_the_vdso(self):
        program = self.compile(WORKLOADS / "unwinding_busy.c", "-O2", compiler="gcc")
        environment = os.environ | self.env
        run(self.require("perf"), "record", "-e", "cpu-clock:u", "-F", "4000", "--call-graph", "dwarf",
            "-o", self.trace, program, env=environment)
        script = run("perf", "script", "-i", self.trace, "--no-inline", "-F", "ip,dso", env=environment)
        expected = [[(int(line.split()[0], 16), line.split()[1].strip("()")) for line in sample.splitlines()
                     if line.strip()]
                    for sample in script.strip("\n").split("\n\n")]
        chains = {}
        # perf gives offsets in the file, and for a caller the last byte of its call.
        for sample, *frame in self.rows("""
                SELECT sample_id, pc - is_return_address - start_address + file_offset, m.binary
                FROM sample_frame JOIN mapping m ON m.id = mapping_id ORDER BY time_ns, depth"""):
            chains.setdefault(sample, []).append(tuple(frame))
        self.assertEqual(len(chains), len(expected))
        pairs = [(chain, wanted) for chain, wanted in zip(chains.values(), expected)
                 if len(wanted) > 3 and wanted[-1][1] == str(program)]  # where perf itself gets to the end
        self.assertGreater(len(pairs), len(expected) // 2, platform.machine())
        self.assertRows(*zip(*pairs))


class Corpus(ChainCase):
    def expected(self, name, **options):
        self.trace = self.corpus(f"unwind/{name}")
        self.symfs = self.trace.parent
        with self.corpus("unwind/expected.tsv").open() as lines:
            return [row["expected"] for row in csv.DictReader(lines, delimiter="\t") if row["file"] == name]

    def figures(self, *queries):
        return [str(rows[0][0]) for rows in self.ask(*queries)]

    USER_FRAMES = "SELECT count(*) FROM sample_frame WHERE mode = 'user'"
    STACK = "SELECT count(*) FROM sample WHERE stack || ';' GLOB '{}'"
    CHAIN = ("SELECT group_concat(printf('0x%x', pc - is_return_address), ' ') FROM sample_frame "
             "WHERE mode = 'user' AND time_ns = {}")

    def test_stack_dumps(self):
        expected = self.expected("vector_static_gcc/perf.data")
        self.assertEqual(self.figures("SELECT count(*) FROM sample", self.USER_FRAMES, self.STACK.format("*;main;*"),
                                      self.STACK.format("_start;__libc_start_main;main;__cos_fma;"),
                                      self.CHAIN.format(65149470378242)), expected)

    def test_hardware_call_stacks(self):
        expected = self.expected("vector_static_gcc/perf.lbr.data")
        # For a sample in the kernel, perf repeats the kernel's pc where the user's belongs.
        as_perf = (self.USER_FRAMES + " AND (found_by = 'branch_stack' OR sample_id IN "
                   "(SELECT id FROM sample WHERE mode = 'user'))")
        self.assertEqual(self.figures("SELECT count(*) FROM sample", self.STACK.format("_start;*"), as_perf,
                                      self.CHAIN.format(7037283210067432)), expected)

    def test_forked_child(self):
        expected = self.expected("fork_static_gcc/perf.data.zstd")
        self.assertEqual(self.figures(self.STACK.format("_start;*"), self.USER_FRAMES,
                                      self.STACK.format("_start;__libc_start_main;main;__cos_fma;"),
                                      self.STACK.format("_start;__libc_start_main;main;__cos_fma;__branred;")),
                         expected)

    def test_library_in_an_apk(self):
        self.corpus("unwind/apk/data/app/simpleperf.demo.cpp_api/base.apk")
        self.expected("apk/perf_unwind_embedded_lib_in_apk.data")
        self.assertEqual(self.rows("SELECT symbol, ifnull(elf_address, pc), chain_end FROM sample_frame"),
                         [("BusyThreadFunc(void*)", 0x4b1a4, None), (None, 0x74b190933c, "no_binary")])

    def test_jit_code_that_the_recording_embeds(self):
        addresses, names, error = self.expected("jit/perf_with_failed_unwinding_debug_info.data")
        expected = [(int(address, 16), f"android.os.{name}") for address, name in zip(addresses.split(), names.split())]
        self.assertEqual(self.rows("SELECT pc, symbol FROM sample_frame LIMIT 5"),
                         expected)
        self.assertIn(f"error {error},", self.rows("SELECT subject FROM diagnostic WHERE kind LIKE 'recorder%'")[0][0])
        # With the recorded frames made markers, the chain can only come from unwinding.
        recorded = [pc for pc, in self.rows("SELECT pc FROM sample_frame")]
        markers = u64(recorded[0], *[CONTEXT_USER] * (len(recorded) - 1))
        self.trace = put(self.beside / "perf.data", self.trace.read_bytes().replace(u64(*recorded), markers))
        self.assertEqual(self.rows("SELECT pc, symbol FROM sample_frame WHERE found_by != 'recorded' LIMIT 5"),
                         expected)
