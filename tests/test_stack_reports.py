"""Inclusive weights, callers, and the exports of stacks, against the emulator's calls."""

import gzip
import json
import re
import subprocess
from collections import Counter
from dataclasses import replace

from fixtures.generator import sampling
from fixtures.generator.etm import recording as etm
from fixtures.generator.program.calls import calls
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from tests import support
from tests.report_support import recording, tally
from tests.support import QueryError
from tests.test_exports import export, folded

PERIOD = 7


def true_stacks(execution):
    """The names on the stack at each instruction, outermost first."""
    stacks = [None] * len(execution.pcs)
    for call in calls(execution):
        names = [execution.process.symbol(execution.pcs[frame.begin]) for frame in call.stack()]
        stacks[call.begin:call.end] = [tuple(reversed(names))] * (call.end - call.begin)
    return stacks


class StackTest(support.TestCase):
    def setUp(self):
        self.folder = self.scratch()
        self.execution = RandomProgram(3).execute(6000)
        self.execution.process.install(self.folder)
        slices = schedule([self.execution])
        self.traced = etm.record(slices).write(self.folder / "etm.data")
        data, self.samples = sampling.record(slices, PERIOD)
        self.sampled = data.write(self.folder / "samples.data")
        symbol = self.execution.process.symbol
        self.chains = Counter(tuple(symbol(pc - (depth > 0)) for depth, pc in enumerate(sample.callchain[1:]))[::-1]
                              for sample in self.samples)

    def ask(self, trace, sql):
        return support.query(trace, sql, symfs=self.folder)

    def check_inclusive(self, trace, weights):
        inclusive = tally((name, weight) for stack, weight in weights.items() for name in set(stack))
        own = tally((stack[-1], weight) for stack, weight in weights.items())
        rows = self.ask(trace, "SELECT symbol, inclusive, self FROM inclusive_function")
        self.assertEqual(sorted(rows), sorted((name, weight, own.get(name, 0)) for name, weight in inclusive.items()))

    def test_inclusive_weight_of_traced_calls(self):
        self.check_inclusive(self.traced, Counter(true_stacks(self.execution)))

    def test_inclusive_weight_of_samples(self):
        self.check_inclusive(self.sampled, {stack: PERIOD * count for stack, count in self.chains.items()})

    def test_recursion_counts_once(self):
        symbol = self.execution.process.symbol
        outer, inner = list({symbol(pc): pc for pc in self.execution.pcs}.values())[:2]
        data = sampling.begin(schedule([self.execution]), PERIOD)
        first = self.samples[-1]
        callers = [outer + 1, inner + 1] * 3 + [outer + 1]
        data.add(replace(first, ip=inner, callchain=[first.callchain[0], inner, *callers]))
        trace = data.write(self.folder / "recursive.data")
        self.assertEqual(sorted(self.ask(trace, "SELECT symbol, inclusive FROM inclusive_function")),
                         sorted([(symbol(outer), PERIOD), (symbol(inner), PERIOD)]))
        self.assertEqual(self.ask(trace, "SELECT weight, share FROM call_graph"), [(PERIOD, 100.0)] * 2)

    def test_call_graph_of_samples(self):
        expected = tally((call, PERIOD * count) for stack, count in self.chains.items()
                         for call in set(zip(stack, stack[1:])))
        rows = self.ask(self.sampled, "SELECT caller, callee, weight FROM call_graph")
        self.assertEqual({row[:2]: row[2] for row in rows}, expected)

    def test_folded_by_thread_and_event(self):
        comm, = self.ask(self.sampled, "SELECT DISTINCT comm FROM sample")[0]
        self.assertEqual(folded(export(self.sampled, "folded", self.folder, by_thread=1, event="instructions:u")),
                         {";".join([comm, *stack]): PERIOD * count for stack, count in self.chains.items()})
        with self.assertRaisesRegex(QueryError, "nothing to export"):
            export(self.sampled, "folded", self.folder, event="cycles")

    def test_pprof_reads_the_profile(self):
        path = self.folder / "profile.pb.gz"
        export(self.sampled, "pprof", self.folder, output=path)
        self.assertIn(b"instructions:u", gzip.decompress(path.read_bytes()))
        listing = subprocess.run([self.require("go"), "tool", "pprof", "-traces", "-symbolize=none", path],
                                 capture_output=True, text=True, check=True).stdout
        traces = [block.split() for block in re.split(r"-+\+-+\n", listing)[1:-1]]
        self.assertEqual({tuple(reversed(names)): int(weight) for weight, *names in traces},
                         {stack: PERIOD * count for stack, count in self.chains.items()})

    def test_chrome_slices_cover_each_sample(self):
        events = json.loads(export(self.sampled, "chrome", self.folder))["traceEvents"]
        slices = [event for event in events if event["ph"] == "X"]
        expected = tally((name, count) for stack, count in self.chains.items() for name in stack)
        self.assertEqual(tally((event["name"], event["args"]["samples"]) for event in slices), expected)

    def test_spe_has_no_callers(self):
        with self.assertRaisesRegex(QueryError, "holds no"):
            support.query(recording("faults-spe"), "SELECT * FROM inclusive_function")
