"""Thread states and time off the CPU."""

import json

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from tests import support
from tests.support import QueryError
from tests.symbol_support import recording, sample
from tests.test_exports import export


def switch(tid, time, **keywords):
    return records.switch(Who(7, tid, time, 0), **keywords)


class SwitchRecordTest(support.TestCase):
    def setUp(self):
        self.trace = recording(
            sample(0x1000, 7, 100), switch(7, 100, out=False), switch(7, 150, out=True), switch(8, 160, out=False),
            switch(8, 200, out=True, preempted=True), switch(7, 400, out=False), switch(7, 420, out=True),
            switch(8, 450, out=False), switch(7, 900, out=True)).write(self.scratch() / "perf.data")

    def test_states_need_both_ends(self):
        self.assertEqual(support.query(self.trace, "SELECT tid, state, start_ns, duration_ns FROM thread_state"), [
            (7, "running", 100, 50), (7, "blocked", 150, 250), (7, "running", 400, 20),
            (8, "running", 160, 40), (8, "waiting", 200, 250)])

    def test_off_cpu_in_a_window(self):
        rows = support.query(self.trace, "SELECT tid, blocked_ns, waiting_ns, switches FROM off_cpu(NULL, 180, 410)")
        self.assertEqual(rows, [(7, 220, 0, 1), (8, 0, 210, 1)])

    def test_the_timeline_has_the_states(self):
        events = json.loads(export(self.trace, "chrome", tid=8))["traceEvents"]
        self.assertEqual([(event["ph"], event["ts"], event["name"]) for event in events if event.get("cat") == "state"],
                         [("b", 0.16, "thread 8 running"), ("e", 0.2, "thread 8 running"),
                          ("b", 0.2, "thread 8 waiting"), ("e", 0.45, "thread 8 waiting")])

    def test_a_recording_without_switches_says_what_it_lacks(self):
        trace = recording(sample(0x1000)).write(self.scratch() / "perf.data")
        with self.assertRaisesRegex(QueryError, "--switch-events"):
            support.query(trace, "SELECT * FROM off_cpu")


class LabTest(support.TestCase):
    def test_each_thread_is_blocked_where_its_source_sleeps(self):
        rows = support.query(support.RECORDINGS / "lab/kept-spe-tracepoints/perf.data",
                             "SELECT stack FROM off_cpu WHERE blocked_ns > 0", symfs=support.SYSROOT)
        self.assertLessEqual({"take_nap", "wait_for_work"}, {name for stack, in rows for name in stack.split(";")})


class CorpusTest(support.TestCase):
    def test_simpleperf_trace_offcpu(self):
        """The values are those of simpleperf's own test."""
        rows = support.query(self.corpus("perf/simpleperf-arm64-offcpu-file2.data"),
                             "SELECT sum(switches), sum(off_ns) FROM off_cpu WHERE stack IS NOT NULL")
        self.assertEqual(rows, [(91, 344124304)])
