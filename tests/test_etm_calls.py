"""Call stacks: across pieces, CPUs, sleeps and the kernel."""

import collections
import subprocess
from dataclasses import replace

from fixtures.generator.container import records
from fixtures.generator.etm import recording as etm
from fixtures.generator.etm.packets import (ASYNC, TRACE_ON, Context, address, address_with_context, atoms,
                                            exception, start, timestamp, trace_info)
from fixtures.generator.program import a64, elf_writer
from fixtures.generator.program.calls import calls
from fixtures.generator.program.elf import Symbol
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from tests.handmade import BASE, CODE, PID, START, Handmade, machine_code
from tests.support import RECORDINGS, SYSROOT, TestCase, queries, query

KERNEL = 0xFFFF800008000000
ERET = 0xD69F03E0
IN_USER, IN_KERNEL = Context(PID), Context(PID, el=1)
CALLS = "SELECT stack, self_instructions, complete FROM etm_call ORDER BY id"


def true_weights(executions):
    """Instructions by thread and stack."""
    weights = collections.Counter()
    for execution in executions:
        stacks = {None: ""}
        for call in calls(execution):
            stacks[call] = f"{stacks[call.parent]};{call.symbol}".lstrip(";")
            weights[execution.tid, stacks[call]] += call.end - call.begin
            if call.parent:
                weights[execution.tid, stacks[call.parent]] -= call.end - call.begin
    return +weights


def weights(rows):
    total = collections.Counter()
    for tid, stack, instructions in rows:
        total[tid, stack] += instructions
    return +total


class Stacks(TestCase):
    def test_every_table_has_the_true_stacks(self):
        for seed, sink, fragment_bytes, quantum in (1, "raw", 1, 300), (2, "shared", 1 << 30, 20_000):
            folder = self.scratch()
            executions = [RandomProgram(seed + 10 * n).execute(60_000, seed, pid=1000 + n) for n in range(2)]
            for execution in executions:
                execution.process.install(folder)
            slices = schedule(executions, cpus=(0, 1), quantum=quantum, migrate=True, seed=seed)
            options = etm.Options(replace(etm.Unit(), timestamp_ticks=0), sink, fragment_bytes=fragment_bytes)
            recording = etm.record(slices, options).write(folder / "perf.data")
            for threads in 1, 4:
                *tables, pieces = queries(recording, [
                    "SELECT tid, stack, self_instructions FROM etm_call",
                    "SELECT tid, stack, instructions FROM etm_branch",
                    "SELECT tid, stack, instructions FROM etm_range",
                    "SELECT tid, stack, sum(instructions) FROM etm_range GROUP BY 1, 2",
                    "SELECT count(*) FROM trace_block"], symfs=folder, threads=threads)
                self.assertGreater(pieces[0][0], 3)
                folded = query(recording, "SELECT armtrace_export('folded')", symfs=folder, threads=threads)[0][0]
                by_stack = weights((None, stack, count) for (_, stack), count in true_weights(executions).items())
                self.assertEqual(sorted(folded.splitlines()),
                                 sorted(f"{stack} {count}" for (_, stack), count in by_stack.items()))
                for rows in tables:
                    self.assertEqual(weights(rows), true_weights(executions), (seed, threads))

    def test_a_frame_without_a_name_shows_its_binary(self):
        handmade = Handmade(self.scratch()).trace(START + atoms("E"))
        only_main = [Symbol(0x1000, 8, "main")]
        (handmade.folder / "program").write_bytes(elf_writer.executable(0x1000, machine_code(CODE), only_main))
        self.assertEqual(handmade.query("SELECT stack FROM etm_call"), [("main;[program]",), ("main",)])

    def test_functions_inlined_where_a_call_is_made(self):
        rows = query(RECORDINGS / "shapes-etm.data", """
            SELECT DISTINCT from_binary, from_elf_address, c.stack FROM etm_branch b JOIN etm_call c USING (id)
            WHERE kind = 'call'""", symfs=SYSROOT, inline=1)
        longest = 0
        for binary, call, stack in rows:
            lines = subprocess.check_output([self.require("aarch64-linux-gnu-addr2line"), "-ifCe",
                                             SYSROOT / binary[1:], f"{call:#x}"], text=True).splitlines()
            inlined = lines[:-2:2][::-1]
            self.assertEqual(stack.split(";")[-1 - len(inlined):-1], inlined, stack)
            longest = max(longest, len(inlined))
        self.assertGreater(longest, 0)

    def test_deep_recursion(self):
        depth = 30_000
        handmade = Handmade(self.scratch(), code=[a64.b_ne(8), a64.bl(-4), a64.RET])
        handmade.trace(START + atoms("NE") * depth + atoms("EE") + (address(BASE + 8) + atoms("E")) * depth)
        self.assertEqual(handmade.query("SELECT max(depth), sum(complete) FROM etm_call"), [(depth, depth)])


class Pauses(TestCase):
    def test_a_restart_and_the_vector_make_no_calls(self):
        leaves = exception(14) + address(BASE + 20) + address_with_context(KERNEL + 0x480, IN_KERNEL)
        restart = ASYNC + trace_info() + address(KERNEL + 0x7C0) + TRACE_ON
        rest = address_with_context(BASE + 20, IN_USER) + atoms("NE") + address(BASE + 8)
        handmade = Handmade(self.scratch()).trace(START + atoms("E") + leaves + restart + rest)
        for decoder in "auto", "opencsd":
            self.assertEqual(handmade.query(CALLS, decoder=decoder), [("program", 2, 0), ("program;program", 3, 1)])
            self.assertEqual(handmade.query("SELECT reason, from_pc FROM etm_branch WHERE kind = 'gap'",
                                            decoder=decoder), [("trace_on", None)] * 2)

    def sleeping(self):
        """A system call sleeps. Tracing stops in `stop`, and starts again in `start`, both called by `schedule`."""
        functions = {"vector": [a64.bl(8), ERET], "schedule": [a64.bl(12), a64.bl(16), a64.RET],
                     "stop": [a64.b(4), a64.RET], "start": [a64.NOP, a64.RET]}
        code, symbols = [], []
        for name, opcodes in functions.items():
            symbols.append(Symbol(KERNEL + 4 * len(code), 4 * len(opcodes), name))
            code += opcodes
        handmade = Handmade(self.scratch(), code=[a64.bl(8), a64.NOP, a64.SVC, a64.RET])
        handmade.recording.add(records.kernel_mmap(KERNEL, 4 * len(code)), event=1)
        (handmade.folder / "vmlinux").write_bytes(
            elf_writer.executable(KERNEL, machine_code(code), [*symbols, Symbol(KERNEL, 0, "_text")]))
        before = (START + atoms("E") + timestamp(handmade.ticks(1)) + exception(2) + address(BASE + 12)
                  + address_with_context(KERNEL, IN_KERNEL) + atoms("EEE") + timestamp(handmade.ticks(2)))
        after = (start(KERNEL + 32, IN_KERNEL) + timestamp(handmade.ticks(8)) + atoms("E") + address(KERNEL + 16)
                 + atoms("E") + address(KERNEL + 4) + atoms("E") + address_with_context(BASE + 12, IN_USER)
                 + atoms("E") + address(BASE + 4) + timestamp(handmade.ticks(9)))
        return handmade.trace(before, after)

    def test_calls_outlast_a_sleep_in_the_kernel(self):
        entered = "program;program;vector"
        self.assertEqual(self.sleeping().query(CALLS), [
            ("program", 1, 0), ("program;program", 2, 1), (entered, 2, 1), (f"{entered};schedule", 2, 1),
            (f"{entered};schedule;stop", 1, 0), (f"{entered};start", 1, 0)])

    def test_time_on_the_cpu(self):
        handmade = self.sleeping()
        call = "SELECT duration_ns, on_cpu_ns FROM etm_call WHERE depth = 1"
        duration = handmade.ns(9) - handmade.ns(1)
        self.assertEqual(handmade.query(call), [(duration, None)])
        handmade.recording.add(records.switch(handmade.who(3), out=True), records.switch(handmade.who(7), out=False),
                               event=1)
        self.assertEqual(handmade.query(call), [(duration, duration - handmade.ns(7) + handmade.ns(3))])
