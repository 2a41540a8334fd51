"""The filters that reports share, weights across periods, and what reports say when they cannot answer."""

import re
import shutil
from collections import Counter

from fixtures.generator import sampling
from fixtures.generator.container import records
from fixtures.generator.etm import recording as etm
from fixtures.generator.program.elf import Elf
from fixtures.generator.program.execution import Execution, Image, Process
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from fixtures.generator.spe.sampler import Unit
from tests import support
from tests.report_support import ask, line_of, recording, truth
from tests.support import SYSROOT, QueryError, quote
from tests.test_exports import FAULTS, export

FILTERS = ["since_ns", "until_ns", "only_pid", "only_tid", "only_comm", "only_cpu", "only_binary", "only_event"]


class FilterTest(support.TestCase):
    def test_reports_list_their_filters_in_one_order(self):
        rows = ask("faults-spe", "SELECT table_name, column_name FROM armtrace_schema WHERE kind = 'report'")
        released = {"before_fault": "only_tid", "instruction_coverage": "only_binary",
                    "line_coverage": "only_binary", "branch_coverage": "only_binary"}
        for report in {name for name, _ in rows}:
            names = [column for name, column in rows if name == report and column in FILTERS]
            self.assertIn("only_comm", names, report)
            names = [name for name in names if name != released.get(report)]
            self.assertEqual(names, sorted(names, key=FILTERS.index), report)

    def test_each_filter_chooses_the_true_records(self):
        rows = truth("twins-spe", "records")
        last = rows[-1]
        choices = {f"only_{key} = {last[key]}": [row for row in rows if row[key] == last[key]]
                   for key in ("pid", "tid", "cpu")}
        middle = sorted(row["time_ns"] for row in rows)[len(rows) // 2]
        choices[f"since_ns = {middle}"] = [row for row in rows if row["time_ns"] >= middle]
        choices[f"until_ns = {middle}"] = [row for row in rows if row["time_ns"] < middle]
        choices["only_comm = 'x''; DROP TABLE t'"] = []
        for test, chosen in choices.items():
            loads = sum(row["operation"] == "load" for row in chosen)
            for report, amount, expected in [
                    ("hot_function", "weight", len(chosen)), ("hot_line", "weight", len(chosen)),
                    ("hot_instruction", "weight", len(chosen)), ("timeline", "weight", len(chosen)),
                    ("miss_rate", "samples", len(chosen)), ("load_latency", "samples", loads),
                    ("memory_level", "samples", loads)]:
                self.assertEqual(ask("twins-spe", f"SELECT total({amount}) FROM {report} WHERE {test}"),
                                 [(expected,)], f"{report} WHERE {test}")

    def test_timeline(self):
        expected = Counter((row["time_ns"] // 5000 * 5000, row["symbol"]) for row in truth("faults-spe", "records"))
        rows = ask("faults-spe", "SELECT bucket, symbol, weight FROM timeline(NULL, 5000)")
        self.assertEqual({row[:2]: row[2] for row in rows}, expected)

    def test_miss_rates_and_the_parts_of_latency(self):
        copy = "CREATE TABLE plain AS SELECT * FROM spe_record"
        _, *answers = support.queries(recording("faults-spe"), [
            copy, "SELECT symbol, l1d_miss_rate, mispredict_rate FROM miss_rate ORDER BY 1",
            """SELECT symbol, round(100.0 * sum(l1d_refill) / sum(l1d_access), 2),
                      round(100 * avg(mispredicted) FILTER (WHERE operation = 'branch' AND retired), 2)
               FROM plain GROUP BY 1 ORDER BY 1""",
            "SELECT source_line, symbol, mean_issue FROM load_latency ORDER BY 1, 2",
            """SELECT source_line, symbol, round(avg(issue_latency) FILTER (WHERE NOT latency_saturated), 1)
               FROM plain WHERE operation = 'load' GROUP BY 1, 2 ORDER BY 1, 2"""], symfs=SYSROOT)
        self.assertEqual(answers[::2], answers[1::2])
        self.assertTrue(any(row[1] for row in answers[0]))

    def test_annotate_shows_source_from_another_root(self):
        folder = self.scratch()
        text = (support.ROOT / "fixtures/workloads/faults.c").read_text()
        (folder / "workloads").mkdir()
        (folder / "workloads/faults.c").write_bytes(b"\xef\xbb\xbf" + text.upper().replace("\n", "\r\n").encode())
        line = line_of("faults.c", "node = node->next")
        rows = ask("faults-spe", f"""SELECT DISTINCT source_text FROM annotate('pointer_chase')
                                     WHERE source_dir = {quote(folder)} AND source_line = {line}""")
        self.assertEqual(rows, [(text.upper().splitlines()[line - 1],)])

    def test_only_source_code_is_shown(self):
        secret = shutil.copy(support.ROOT / "Makefile", self.scratch() / "credentials")
        self.assertEqual(ask("faults-spe", f"SELECT armtrace_source_text({quote(secret)}, 1)"), [(None,)])

    def test_reports_that_cannot_answer_say_why(self):
        folder = self.scratch()
        trace = sampling.record(schedule([RandomProgram(1).execute(500)]), 50)[0].write(folder / "perf.data")
        for path, report, message in [
                (recording("faults-spe"), "annotate('absent')", "no function called 'absent'"),
                (recording("faults-etm"), "slowest_call('main')", r"slowest_call\(NULL, 'main'\)"),
                (recording("faults-spe"), "hot_function WHERE only_binary = 'absent'", "no such binary"),
                (trace, "mispredicted_branch", "no branch stacks")]:
            with self.subTest(report), self.assertRaisesRegex(QueryError, message):
                support.query(path, f"SELECT * FROM {report}", symfs=SYSROOT)

    def test_branches_of_a_missing_binary_stay_apart(self):
        data, samples = sampling.record(schedule([RandomProgram(1).execute(5000)]), 50, branch_depth=8)
        entries = [entry for sample in samples for entry in sample.branches]
        taken, missed = Counter(entry[0] for entry in entries), Counter(entry[0] for entry in entries if entry[2])
        trace = data.write(self.scratch() / "perf.data")
        rows = support.query(trace, "SELECT samples, mispredicted FROM mispredicted_branch")
        self.assertEqual(sorted(rows), sorted((taken[pc], count) for pc, count in missed.items()))


class PeriodTest(support.TestCase):
    """The same run, sampled at two periods."""

    def setUp(self):
        self.folder = self.scratch()
        execution = RandomProgram(2).execute(60000)
        execution.process.install(self.folder)
        self.counts = {}
        for period in 256, 1024:
            data, records_taken = spe.record(schedule([execution]), spe.Options(Unit(period=period)))
            data.write(self.folder / f"{period}.data")
            self.counts[period] = len(records_taken)
        self.operations = sum(period * count for period, count in self.counts.items())

    def test_a_merge_weighs_by_period(self):
        for report in "hot_function", "hot_line", "hot_instruction":
            self.assertEqual(support.query(self.folder / "*.data", f"SELECT sum(weight), unit FROM {report}",
                                           symfs=self.folder), [(self.operations, "operations")])
        profile = export(self.folder / "*.data", "folded", self.folder)
        self.assertEqual(sum(map(int, re.findall(r"(?m) (\d+)$", profile))), self.operations)

    def test_a_comparison_weighs_by_period(self):
        sql = f"SELECT sum(before), sum(after), unit FROM trace_diff({quote(self.folder / '256.data')})"
        self.assertEqual(support.query(self.folder / "1024.data", sql, symfs=self.folder),
                         [(256 * self.counts[256], 1024 * self.counts[1024], "operations")])


class LostTraceTest(support.TestCase):
    def record(self, is_truncated):
        folder = self.scratch()
        process = Process(7, [Image("/faults", Elf(FAULTS.read_bytes()))])
        process.install(folder)
        pcs = [pc for row in truth("faults-etm", "ranges")[:50] for pc in range(row["pc"], row["last_pc"] + 4, 4)]
        slices = schedule([Execution(process, 7, pcs)])
        data = etm.record(slices)
        if is_truncated:
            data.add(records.aux(slices[-1].who(slices[-1].ticks(len(pcs) - 1)), 1 << 20, 0, records.Aux.TRUNCATED))
        return data.write(folder / "perf.data"), folder

    def test_coverage_does_not_claim_that_code_never_ran(self):
        whole, lossy = (dict(support.query(trace, "SELECT source_line, count FROM line_coverage", symfs=folder))
                        for trace, folder in map(self.record, (False, True)))
        self.assertIn(0, whole.values())
        self.assertEqual(lossy, {line: count or None for line, count in whole.items()})

    def test_lcov_must_be_asked_for_a_partial_export(self):
        trace, folder = self.record(True)
        with self.assertRaisesRegex(QueryError, "partial=1"):
            export(trace, "lcov", folder)
        counts = re.findall(r"(?m)^(?:DA|BRDA):.*,(\S+)$", export(trace, "lcov", folder, partial=1))
        self.assertTrue(counts)
        self.assertFalse({"0", "-"} & set(counts))


class SeveralBinariesTest(support.TestCase):
    def setUp(self):
        self.folder = self.scratch()
        self.runs = [RandomProgram(seed, path=f"/bin/program{seed}").execute(900 + seed, pid=100 + seed)
                     for seed in (1, 2, 3)]
        for execution in self.runs:
            execution.process.install(self.folder)
        self.trace = etm.record(schedule(self.runs, quantum=300)).write(self.folder / "perf.data")

    def export(self, form, *options):
        arguments = ", ".join(map(quote, [form, *options]))
        return support.query(self.trace, f"SELECT armtrace_export({arguments})", symfs=self.folder)[0][0]

    def instructions_in(self, profile):
        return sum(((int(last, 16) - int(first, 16)) // 4 + 1) * int(count)
                   for first, last, count in re.findall(r"(?m)^(\w+)-(\w+):(\d+)$", profile))

    def test_a_folder_gets_a_profile_for_each(self):
        self.export("llvm", "binary=*", "exclude_pid=102", f"output={self.folder}/profiles/")
        found = {path.name: self.instructions_in(path.read_text()) for path in (self.folder / "profiles").iterdir()}
        self.assertEqual(found, {"program1.llvm": len(self.runs[0].pcs), "program3.llvm": len(self.runs[2].pcs)})

    def test_autofdo_holds_several_in_one_text(self):
        text = self.export("autofdo", "binary=program*", "exclude_comm=program1")
        self.assertEqual(re.findall(r"(?m)^// (/.*)", text), ["/bin/program2", "/bin/program3"])
        self.assertEqual(self.instructions_in(text), sum(len(run.pcs) for run in self.runs[1:]))
        with self.assertRaisesRegex(QueryError, "FOLDER"):
            self.export("bolt", "binary=program1", "binary=program2")

    def test_autofdo_of_branch_stacks_matches_simpleperf(self):
        folder = self.corpus("branch-lists/lbr_test_loop").parent
        text = export(folder / "perf_lbr.data", "autofdo", folder, binary="lbr_test_loop")
        count, *rest = (folder / "perf_lbr.autofdo.txt").read_text().split()
        # simpleperf leaves out the range that one return from an interrupt starts.
        self.assertEqual(text.split(), [str(int(count) + 1), *rest[:2], "948-94d:1", *rest[2:]])
