"""The exports, read by the programs that they are for."""

import json
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

from fixtures.generator import sampling, toolchain
from fixtures.generator.etm import recording as etm
from fixtures.generator.program import elf_writer, emulator
from fixtures.generator.program.elf import Elf, Symbol
from fixtures.generator.program.execution import Execution, Image, Process
from fixtures.generator.program.schedule import schedule
from tests import support
from tests.report_support import executions, line_of, recording, tally, truth
from tests.support import ROOT, SYSROOT, QueryError, open_sql, quote

LLVM = "/usr/lib/llvm-19/bin/"
FAULTS = SYSROOT / "usr/bin/faults"
SVG = "{http://www.w3.org/2000/svg}"


def export_sql(form, **options):
    arguments = [form, *(f"{key}={value}" for key, value in options.items())]
    return f"SELECT armtrace_export({', '.join(map(quote, arguments))})"


def export(trace, form, symfs=SYSROOT, **options):
    return support.query(trace, export_sql(form, **options), symfs=symfs)[0][0]


def folded(text):
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in text.splitlines())}


class ConsumerTest(support.TestCase):
    """faults.c as a static executable and as a PIE. Its source gives the true counts."""

    def setUp(self):
        self.folder = self.scratch()

    def run_tool(self, program, *arguments, cwd=None):
        process = subprocess.run([self.require(program), *map(str, arguments)], capture_output=True,
                                 text=True,
                                 cwd=cwd or self.folder)
        self.assertEqual(process.returncode, 0, process.stderr)
        return process.stdout + process.stderr

    def builds(self):
        """Yields each binary with its ETM recording and its sysroot."""
        yield FAULTS, recording("faults-etm"), SYSROOT
        self.require("aarch64-linux-gnu-gcc")
        self.require("qemu-aarch64")
        toolchain.build_freestanding(self.folder, "/faults", "faults.c",
                                     (*toolchain.PIE, "-gdwarf-4", "-Wl,--emit-relocs"))
        self.slices = schedule(emulator.run(self.folder, "/faults", trace_loader=False).threads, quantum=9000)
        etm.record(self.slices).write(self.folder / "pie.data")
        yield self.folder / "faults", self.folder / "pie.data", self.folder

    def llvm_profile(self, binary, trace, symfs):
        export(trace, "llvm", symfs, output=self.folder / "in.txt")
        self.run_tool(LLVM + "llvm-profgen", "--unsymbolized-profile=in.txt", f"--binary={binary}",
                      "--format=text", "--output=out.prof")
        return (self.folder / "out.prof").read_text()

    def bolt_edges(self, binary, trace, symfs):
        """Count by function, offset, target function and target offset."""
        export(trace, "bolt", symfs, output=self.folder / "in.txt")
        log = self.run_tool(LLVM + "perf2bolt", "--pa", "-p", "in.txt", "-o", "out.fdata", binary)
        self.assertIn("mismatching disassembled function contents: 0 ", log)
        rows = map(str.split, (self.folder / "out.fdata").read_text().replace("/1 ", " ").splitlines())
        return tally(((row[1], int(row[2], 16), row[4], int(row[5], 16)), int(row[7])) for row in rows)

    def test_llvm(self):
        for build in self.builds():
            profile = self.llvm_profile(*build)
            self.assertRegex(profile, r"(?m)^counted_loop:\d+:10\n( .*\n)* [\d.]+: 370\n")
            self.assertIn("common_target:70 occasional_target:20 rare_target:10", profile)
            code = self.run_tool(LLVM + "clang", "--target=aarch64-linux-gnu", "-ffreestanding", "-O2", "-g",
                                 "-Dnoipa=noinline", "-fprofile-sample-use=out.prof",
                                 "-S", "-emit-llvm", "-o", "-",
                                 ROOT / "fixtures/workloads/faults.c")
            entries = re.search(r"define .*@counted_loop\(.* !prof (!\d+)", code)[1]
            self.assertIn(f'{entries} = !{{!"function_entry_count", i64 11}}', code)  # LLVM adds one

    def test_llvm_with_lld_and_a_library(self):
        for binary, name in (("usr/bin/shapes", "shapes-etm"), ("usr/lib/libtiny.so", "etm")):
            export(recording(name), "llvm", binary="/" + binary, output=self.folder / "in.txt")
            self.run_tool(LLVM + "llvm-profgen", "--unsymbolized-profile=in.txt",
                          f"--binary={SYSROOT / binary}",
                          "--format=text", "--output=out.prof")
            heads = dict(re.findall(r"(?m)^(\w+):\d+:(\d+)$", (self.folder / "out.prof").read_text()))
            function = "fibonacci" if name == "shapes-etm" else "text_hash"
            self.assertEqual(int(heads[function]),
                             sum(row["symbol"] == function for row in truth(name, "calls")))

    def test_bolt(self):
        branches = truth("faults-etm", "branches")
        counts = executions("faults-etm")
        coin = Counter(row["from_pc"] for row in branches if row["from_symbol"] == "unpredictable_branch")
        heads = next(count for pc, count in coin.items() if 500 < count < 1500 and counts[pc] == 2000)
        for build in self.builds():
            edges = self.bolt_edges(*build)
            calls = tally((to, count) for (origin, _, to, offset), count in edges.items() if origin != to)
            self.assertEqual([calls[name] for name in ("common_target", "rare_target", "counted_loop")],
                             [70, 10, 10])
            inner = [count for (origin, _, to, _), count in edges.items()
                     if origin == to == "unpredictable_branch"]
            self.assertLessEqual({heads, 2000 - heads, 1999}, set(inner))
            self.run_tool(LLVM + "llvm-bolt", build[0], "-o", "fast", "--data=out.fdata",
                          "--reorder-blocks=ext-tsp")
            self.run_tool("qemu-aarch64", "-L", emulator.CROSS_ROOT, "./fast")

    def test_autofdo(self):
        for binary, trace, symfs in self.builds():
            export(trace, "autofdo", symfs, output=self.folder / "in.txt")
            self.run_tool("create_gcov", "--profiler=text", "--profile=in.txt", f"--binary={binary}",
                          "--gcov=out.gcov")
            profile = self.run_tool("dump_gcov", "out.gcov")
            self.assertRegex(profile, r"(?m)^counted_loop total:\d+ head:10\n( .*\n)* +[\d.]+: 370\n")
            self.assertRegex(profile, r"common_target:70 +occasional_target:20 +rare_target:10")

    def test_lcov(self):
        for _, trace, symfs in self.builds():
            text = export(trace, "lcov", symfs)
            for line in ("FNDA:70,common_target", "FNDA:0,never_runs",
                         f"DA:{line_of('faults.c', 'tally = 0')},0",
                         f"BRDA:{line_of('faults.c', 'for (int step')},0,0,4095"):
                self.assertIn(line, text.splitlines())
            (self.folder / "in.info").write_text(text)
            log = self.run_tool("genhtml", "--branch-coverage", "-o", self.folder / "html",
                                self.folder / "in.info", cwd=ROOT)
            self.assertIn("(12 of 13 functions)", log)

    def test_spe(self):
        records = truth("faults-spe", "records")
        chase = Counter(row["pc"] for row in records if row["symbol"] == "pointer_chase")
        self.assertRegex(self.llvm_profile(FAULTS, recording("faults-spe"), SYSROOT),
                         rf"(?m)^pointer_chase:.*\n( .*\n)* [\d.]+: {max(chase.values())}\n")
        for pc, count in chase.items():
            self.assertIn(f"\n{pc - 0x400000:x}:{count}\n", export(recording("faults-spe"), "autofdo"))
        edges = self.bolt_edges(FAULTS, recording("faults-spe"), SYSROOT)
        self.assertEqual(sum(count for key, count in edges.items() if key[0] == key[2] == "pointer_chase"),
                         sum(row["symbol"] == "pointer_chase" and row["operation"] == "branch"
                             for row in records))

    def test_branch_stacks(self):
        binary, trace, symfs = list(self.builds())[-1]
        data, samples = sampling.record(self.slices, 97, branch_depth=16)
        data.write(trace)
        process = self.slices[0].execution.process
        calls = sum(process.symbol(entry[1]) == "common_target" for s in samples for entry in s.branches)
        self.assertGreater(calls, 0)
        self.assertRegex(self.llvm_profile(binary, trace, symfs),
                         rf"(?m)^common_target:\d+:{calls}\n.*: \d*[1-9]")
        edges = self.bolt_edges(binary, trace, symfs)
        self.assertEqual(sum(count for key, count in edges.items() if key[2] == "common_target"), calls)
        stacks = folded(export(trace, "folded", symfs))
        self.assertEqual(sum(stacks.values()), 97 * len(samples))
        self.assertEqual(stacks["_start;main;pointer_chase"],
                         97 * sum(process.symbol(s.callchain[1]) == "pointer_chase" for s in samples))

    def test_autofdo_matches_simpleperf(self):
        expected = self.corpus("simpleperf-etm/expected/etm_test_loop.autofdo.txt").read_text()
        binaries = self.corpus("simpleperf-etm/binaries")
        for name in ("etm4_test_loop_v1", "unformatted_v1"):
            text = export(self.corpus(f"simpleperf-etm/{name}.perf.data"), "autofdo", binaries,
                          binary="etm_test_loop")
            # simpleperf does not recover this return's target, which the trace gives.
            self.assertEqual(text.strip(), expected.replace("1088->0:", "1088->10a4:").strip())


class ExportTest(support.TestCase):
    def test_folded_stacks(self):
        stacks = folded(export(recording("faults-etm"), "folded"))
        self.assertEqual(tally((stack.split(";")[-1], weight) for stack, weight in stacks.items()),
                         tally((row["symbol"], row["instructions"]) for row in truth("faults-etm", "ranges")))
        self.assertIn("_start;main;dispatch;rare_target", stacks)
        stacks = folded(export(recording("faults-spe"), "folded"))
        self.assertEqual(tally((stack.split(";")[1], weight) for stack, weight in stacks.items()),
                         Counter(row["symbol"] for row in truth("faults-spe", "records")))
        self.assertIn("faults;unpredictable_branch;next_random", stacks)

    def test_ranges_cover_each_instruction_as_often_as_it_ran(self):
        for name, binary in (("faults-etm", "faults"), ("sharing-etm", "sharing"), ("crash-etm", "crash")):
            for form in ("llvm", "autofdo"):
                ranges = re.findall(r"(?m)^(\w+)-(\w+):(\d+)$", export(recording(name), form, binary=binary))
                self.assertEqual(tally((0x400000 + offset, int(count)) for first, last, count in ranges
                                       for offset in range(int(first, 16), int(last, 16) + 4, 4)),
                                 executions(name), (name, form))

    def test_chrome_slices_nest(self):
        events = json.loads(export(recording("etm"), "chrome"))["traceEvents"]
        self.assertEqual([event["args"]["name"] for event in events if event["ph"] == "M"], ["server"])
        slices = [event for event in events if event["ph"] == "X"]
        self.assertEqual(sum(event["name"] == "handle_request" for event in slices), 48)
        ends = []
        for start, length in sorted((round(e["ts"] * 1000), -round(e["dur"] * 1000)) for e in slices):
            ends = [end for end in ends if end > start]
            self.assertLessEqual(start - length, min(ends, default=start - length))
            ends.append(start - length)

    def test_recordings_merge_by_build_id(self):
        folder, image = self.scratch(), Image("/first", Elf(FAULTS.read_bytes()))
        pcs = [pc for row in truth("faults-etm", "ranges")[:50]
               for pc in range(row["pc"], row["last_pc"] + 4, 4)]
        for path in ("/first", "/second"):
            process = Process(7, [image._replace(path=path)])
            process.install(folder)
            etm.record(schedule([Execution(process, 7, pcs)])).write(folder / f"{path[1:]}.data")
        one, both = (export(folder / name, "llvm", folder, binary="first")
                     for name in ("first.data", "*.data"))
        self.assertEqual(both, re.sub(r":(\d+)", lambda count: f":{2 * int(count[1])}", one))
        self.assertIn("FNDA:2,main\n", export(folder / "*.data", "lcov", folder, binary="first"))

    def test_pid_and_time_window(self):
        records = truth("twins-spe", "records")
        since, until = sorted(row["time_ns"] for row in records)[100:1000:800]
        expected = sum(row["pid"] == 4200 and since <= row["time_ns"] < until for row in records)
        options = {"pid": 4200, "since_ns": since, "until_ns": until}
        self.assertEqual(sum(folded(export(recording("twins-spe"), "folded", **options)).values()), expected)
        ranges = re.findall(r"(?m)^\w+-\w+:(\d+)$", export(recording("twins-spe"), "llvm", **options))
        self.assertEqual(sum(map(int, ranges)), expected)

        def branches(**options):
            text = export(recording("twins-etm"), "llvm", pid=4300, **options)
            return sum(map(int, re.findall(r"->\w+:(\d+)", text)))

        times = sorted(row["time_ns"] for row in truth("twins-etm", "branches") if row["pid"] == 4300)
        middle = times[len(times) // 2]
        self.assertEqual(branches(), len(times))
        self.assertEqual(branches(until_ns=middle) + branches(since_ns=middle), len(times))
        self.assertAlmostEqual(branches(until_ns=middle) / len(times), 0.5, delta=0.1)

    def test_output_changes_only_on_success(self):
        folder = self.scratch()
        output, trace = folder / "out", shutil.copy(recording("etm"), folder / "perf.data")
        size = export(trace, "chrome", output=output)
        self.assertEqual((size, output.read_text()), (output.stat().st_size, export(trace, "chrome")))
        for statements, message in (([export_sql("chrome", output=output, pid=1)], "nothing to export"),
                                    ([export_sql("folded", output=trace)], "would replace the recording"),
                                    (["SELECT armtrace_lock()", export_sql("folded", output=output)],
                                     "locked")):
            with self.assertRaisesRegex(QueryError, message):
                support.results([open_sql(trace, symfs=SYSROOT), *statements])
        self.assertEqual({path: path.stat().st_size for path in folder.iterdir()},
                         {output: size, trace: recording("etm").stat().st_size})

    def test_errors_name_their_cause(self):
        for name, form, options, message in (
                ("spe", "folded", {"pid": 1}, "nothing to export"),
                ("etm", "gprof", {}, "unknown format"), ("etm", "llvm", {"bin": 1}, "unknown option"),
                ("etm", "llvm", {}, "choose it with binary=.*/usr/lib/libtiny.so"),
                ("etm", "bolt", {"binary": "absent"}, "no such binary"), ("spe", "lcov", {}, "holds no ETM"),
                ("etm", "folded", {"pid": "x"}, "expected an integer"),
                ("crash-etm", "chrome", {}, "timestamps")):
            with self.subTest(message), self.assertRaisesRegex(QueryError, message):
                export(recording(name), form, **options)

    def test_names_stay_text(self):
        folder, name = self.scratch(), 'a;"\\\n</title><script>&]]>\x1bé'
        nop, address = (0xD503201F).to_bytes(4, "little"), 0x400000
        code = nop * 3 + (0xD4000001).to_bytes(4, "little")
        process = Process(7, [Image("/odd",
                                    Elf(elf_writer.executable(address, code, [Symbol(address, 16, name)])))])
        process.install(folder)
        etm.record(schedule([Execution(process, 7,
                                       list(range(address, address + 16, 4)))])).write(folder / "t")
        events = json.loads(export(folder / "t", "chrome", folder))["traceEvents"]
        printable = name.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
        self.assertIn(printable, [event["name"] for event in events])
        shown = printable.replace(";", ":")
        self.assertEqual(folded(export(folder / "t", "folded", folder)), {shown: 4})
        (svg,), = support.query(folder / "t",
                                "SELECT armtrace_flamegraph(stack || x'ffeda080', 1) FROM etm_call",
                                symfs=folder)
        self.assertIn(shown + "\ufffd" * 4,
                      [text.text for text in ElementTree.fromstring(svg).iter(SVG + "text")])
