"""Each report against the fault planted for it, and against the emulator's truth."""

import csv
import statistics
from collections import Counter

from fixtures.generator import sampling
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import packets
from fixtures.generator.spe import recording as spe
from fixtures.generator.spe.packets import Events
from tests import support
from tests.report_support import ask, executions, line_of, recording, tally, truth
from tests.support import SYSROOT, QueryError, open_sql


class HotCodeTest(support.TestCase):
    def test_functions_and_lines_add_up_to_the_truth(self):
        expected = {"etm": tally((row["symbol"], row["instructions"])
                                 for row in truth("twins-etm", "ranges")),
                    "spe": Counter(row["symbol"] for row in truth("twins-spe", "records"))}
        for kind, weights in expected.items():
            for report in ("hot_function", "hot_line", "hot_instruction"):
                rows = ask(f"twins-{kind}", f"SELECT symbol, weight, share FROM {report}")
                self.assertEqual(tally(row[:2] for row in rows), weights)
                self.assertEqual(rows, sorted(rows, key=lambda row: -row[1]))
                self.assertAlmostEqual(rows[0][2], 100 * rows[0][1] / sum(weights.values()), delta=0.006)

    def test_ordinary_samples_and_branch_stacks(self):
        folder, execution = self.scratch(), RandomProgram(1).execute(5000)
        execution.process.install(folder)
        data, samples = sampling.record(schedule([execution]), 50, branch_depth=8)
        data.write(folder / "perf.data")
        hot, lines, missed = support.queries(folder / "perf.data", [
            "SELECT symbol, weight FROM hot_function", "SELECT symbol, weight FROM hot_line",
            "SELECT elf_address, mispredicted FROM mispredicted_branch"], symfs=folder)
        expected = tally((execution.process.symbol(pc), 50) for pc in execution.pcs[::50])
        self.assertEqual((dict(hot), dict(lines)), (expected, expected))
        self.assertEqual(dict(missed), Counter(entry[0] for s in samples for entry in s.branches if entry[2]))

    def test_process_and_time_window(self):
        records = truth("twins-spe", "records")
        since, until = sorted(row["time_ns"] for row in records)[100:1000:800]
        expected = Counter(row["symbol"] for row in records
                           if row["pid"] == 4300 and since <= row["time_ns"] < until)
        for report in ("hot_function", "hot_line"):
            rows = ask("twins-spe", f"SELECT symbol, weight FROM {report}(NULL, {since}, {until}, 4300)")
            self.assertEqual(tally(rows), expected)

    def test_annotate_lists_every_instruction(self):
        counts = executions("faults-etm")
        rows = ask("faults-etm", "SELECT elf_address, weight FROM annotate('main')")
        self.assertEqual(rows, [(pc, counts.get(pc, 0)) for pc in range(rows[0][0], rows[-1][0] + 4, 4)])
        self.assertIn(0, [weight for _, weight in rows])
        self.assertEqual(ask("faults-spe", "SELECT source_line FROM annotate('pointer_chase')"
                                           " ORDER BY mean_latency DESC LIMIT 1"),
                         [(line_of("faults.c", "node = node->next"),)])

    def test_diff_finds_the_regression(self):
        def weight(name):
            return sum(row["instructions"] for row in truth(name, "ranges") if row["symbol"] == "find_key")

        for kind in ("spe", "etm"):
            rows = support.results([open_sql(recording(f"before-{kind}"), symfs=SYSROOT, name="old"),
                                    open_sql(recording(f"after-{kind}"), symfs=SYSROOT),
                                    "SELECT symbol, before, after FROM trace_diff('old')"])[-1]
            self.assertEqual(rows[0][0], "find_key")
        self.assertEqual(rows[0][1:], (weight("before-etm"), weight("after-etm")))


class SpeReportTest(support.TestCase):
    def hand_made(self, records, sql):
        """Each record is an operation packet, its events and its latency."""
        folder, execution = self.scratch(), RandomProgram(1).execute(100)
        slices = schedule([execution])
        data, rings = spe.begin(slices, spe.Options(midr=0x410FD4F0))
        rings.deliver(slices[0], b"".join(
            packets.pc(execution.pcs[0]) + packets.context(execution.tid, 2) + operation
            + packets.events(events | Events.RETIRED, 4) + packets.counter(0, latency)
            + packets.timestamp(slices[0].end_ticks) for operation, events, latency in records))
        data.write(folder / "perf.data")
        return support.query(folder / "perf.data", sql)

    def test_pointer_chase_leads_load_latency(self):
        loads = [row for row in truth("faults-spe", "records") if row["operation"] == "load"]
        chase = [row["total_latency"] for row in loads if row["symbol"] == "pointer_chase"]
        top = ask("faults-spe", "SELECT symbol, source_line, samples, mean_latency, median_latency,"
                                " p90_latency FROM load_latency")[0]
        self.assertEqual(top[:3], ("pointer_chase", line_of("faults.c", "node = node->next"), len(chase)))
        for got, wanted in zip(top[3:], (statistics.mean(chase), statistics.median(chase),
                                         statistics.quantiles(chase, n=10, method="inclusive")[-1])):
            self.assertAlmostEqual(got, wanted, delta=0.051)
        dram = [row["total_latency"] for row in loads if row["data_source_raw"] == 14]
        self.assertEqual(ask("faults-spe", "SELECT level, samples, median_latency FROM memory_level")[0],
                         ("dram", len(dram), statistics.median(dram)))

    def test_saturated_latencies_stay_apart(self):
        records = [(packets.memory(), Events.L1D_ACCESS, latency) for latency in (10, 30, 4095)]
        for report in ("load_latency", "memory_level"):
            sql = f"SELECT samples, mean_latency, median_latency, saturated FROM {report}"
            self.assertEqual(self.hand_made(records, sql), [(3, 20, 20, 1)])

    def test_sve_lanes(self):
        partial, empty = Events.PARTIAL_PREDICATE, Events.PARTIAL_PREDICATE | Events.EMPTY_PREDICATE
        records = [(packets.sve(128, predicated=True), events, 5)
                   for events in [0] * 5 + [partial] * 2 + [empty]]
        sql = 'SELECT vector_bits, samples, "full", partial, empty, share FROM sve_lane_use'
        self.assertEqual(self.hand_made([*records, (packets.other(), 0, 5)], sql), [(128, 8, 5, 2, 1, 62.5)])

    def test_tlb_walks(self):
        walks = [row["data_address"] for row in truth("faults-spe", "records")
                 if row["events"] & Events.TLB_WALK]
        self.assertEqual(ask("faults-spe", "SELECT region, walks, pages FROM tlb_region"),
                         [(0x400000, len(walks), len({address >> 12 for address in walks}))])

    def test_true_and_false_sharing(self):
        rows = ask("sharing-spe", "SELECT data_symbol, sharing, symbols, threads FROM contended_line")
        self.assertCountEqual(rows, [("adjacent_counters", "false", "false_sharing", 2),
                                     ("shared_counter", "true", "true_sharing", 2),
                                     ("atomic_counter", "true", "hot_atomic", 2)])
        self.assertEqual(ask("sharing-spe", "SELECT symbol, data_symbol, threads FROM hot_atomic"),
                         [("hot_atomic", "atomic_counter", 2)])
        self.assertEqual(ask("twins-spe", "SELECT * FROM contended_line"), [])

    def test_unpredictable_branch(self):
        rows = ask("faults-spe", "SELECT elf_address, mispredicted, symbol FROM mispredicted_branch")
        self.assertEqual(rows[0][2], "unpredictable_branch")
        self.assertEqual({pc: count for pc, count, _ in rows}, Counter(
            row["pc"] for row in truth("faults-spe", "records") if row["events"] & Events.MISPREDICTED))


class EtmReportTest(support.TestCase):
    def test_call_graph(self):
        calls = Counter((row["from_symbol"], row["to_symbol"]) for row in truth("faults-etm", "branches")
                        if row["kind"] == "call")
        self.assertEqual({(a, b): n for a, b, n in ask("faults-etm", "SELECT caller, callee, calls FROM call_graph")},
                         calls)
        # The jump out of descend is a longjmp.
        tail_calls = Counter(row["to_symbol"] for row in truth("shapes-etm", "branches")
                             if row["kind"] == "jump" and row["from_symbol"] not in (row["to_symbol"], "descend"))
        self.assertTrue(tail_calls)
        self.assertEqual(tally(ask("shapes-etm", "SELECT callee, tail_calls FROM call_graph"
                                                 " WHERE tail_calls > 0")), tail_calls)

    def test_indirect_targets(self):
        self.assertEqual(ask("faults-etm", "SELECT symbol, target, count, share FROM indirect_target"),
                         [("dispatch", "common_target", 70, 70), ("dispatch", "occasional_target", 20, 20),
                          ("dispatch", "rare_target", 10, 10)])

    def test_slowest_call_is_the_slow_request(self):
        with open(support.RECORDINGS / "requests.csv") as file:
            slow = next(row for row in csv.DictReader(file) if row["url"] == "/account/29")
        (middle,), = ask("etm",
                         "SELECT time_ns + duration_ns / 2 FROM slowest_call(NULL, 'handle_request', 1)")
        self.assertIn(middle, range(int(slow["start_ns"]), int(slow["end_ns"])))

    def test_loop_trips(self):
        loops = {row[0]: row[1:]
                 for row in ask("faults-etm", "SELECT symbol, entries, mean_trips FROM loop_trip")}
        self.assertEqual(loops["counted_loop"], (10, 37))
        self.assertEqual(loops["pointer_chase"], (1, 4096))
        self.assertEqual(loops["dispatch"][0], 1)

    def test_first_run(self):
        for name in ("faults-etm", "etm", "crash-etm"):
            order = list(dict.fromkeys(row["symbol"] for row in truth(name, "ranges")))
            found = [symbol for symbol, in ask(name, "SELECT symbol FROM first_run")]
            self.assertEqual([symbol for symbol in found if "@plt" not in symbol],
                             [symbol for symbol in order if symbol and "@plt" not in symbol])

    def test_coverage(self):
        counts = executions("faults-etm")
        self.assertEqual(dict(ask("faults-etm", "SELECT elf_address, count FROM instruction_coverage"
                                                " WHERE count > 0")), counts)
        lines = dict(ask("faults-etm", "SELECT source_line, count FROM line_coverage"
                                       " WHERE source_file LIKE '%faults.c'"))
        for text, count in (("tally = 0", 0), ("node = node->next", 4096), ("targets[call %", 100)):
            self.assertEqual(lines[line_of("faults.c", text)], count, text)
        taken = Counter(row["from_pc"] for row in truth("faults-etm", "branches")
                        if row["kind"] == "conditional")
        branches = ask("faults-etm", "SELECT elf_address, taken_count, not_taken_count FROM branch_coverage")
        self.assertEqual(branches, [(pc, taken[pc], counts.get(pc, 0) - taken[pc]) for pc, _, _ in branches])
        self.assertLess(set(taken), {row[0] for row in branches})

    def test_before_fault(self):
        branches = [(row["kind"], row["from_symbol"]) for row in truth("crash-etm", "branches")]
        sql = "SELECT kind, symbol FROM before_fault(NULL, {}) WHERE kind <> 'gap'"
        fault = [("exception", "read_setting")]
        self.assertEqual(ask("crash-etm", sql.format(5)), branches[-4:] + fault)
        self.assertEqual(ask("crash-etm", sql.format(1000)), branches + fault)
        self.assertEqual(ask("faults-etm", sql.format(5)), [])


class ReportModuleTest(support.TestCase):
    def test_errors_name_their_cause(self):
        for sql, message in (("SELECT * FROM load_latency", "holds no SPE"),
                             ("SELECT * FROM annotate", "needs its function argument"),
                             ("SELECT * FROM hot_line WHERE source = 'lbr'", "unknown source 'lbr'"),
                             ("SELECT * FROM hot_line WHERE since_ns > 5", "without being set"),
                             ("SELECT * FROM hot_line(NULL, 'soon')", "since_ns must be an integer"),
                             ("SELECT * FROM hot_line('absent.data')", "absent.data")):
            with self.subTest(sql), self.assertRaisesRegex(QueryError, message):
                ask("faults-etm", sql)

    def test_trace_from_a_join_or_an_or(self):
        a, b = (support.quote(recording(name)) for name in ("before-spe", "after-spe"))
        total = len(truth("before-spe", "records")) + len(truth("after-spe", "records"))
        self.assertEqual(support.results([
            f"SELECT sum(weight) FROM hot_function WHERE trace = {a} AND weight > 0 OR trace = {b}",
            f"SELECT sum(weight) FROM hot_function(t.column1), (VALUES ({a}), ({b})) t"]), [[(total,)]] * 2)

    def test_a_database_can_neither_hide_tables_nor_call_reports(self):
        database = self.scratch() / "user.db"
        support.results(["CREATE TABLE armtrace_spe_hotspot(x)", "CREATE TABLE spe_hotspot(x)",
                         "CREATE VIEW stored AS SELECT * FROM hot_function"], database=database)
        start, read_only = open_sql(recording("faults-spe")), f"file:{database}?mode=ro"
        self.assertEqual(support.results([start, "SELECT sum(weight) FROM hot_line"], database=read_only)[1],
                         [(len(truth("faults-spe", "records")),)])
        with self.assertRaisesRegex(QueryError, "unsafe use"):
            support.results([start, "PRAGMA trusted_schema=ON", "SELECT * FROM stored"], database=database)


class NumberFunctionTest(support.TestCase):
    def test_percentile(self):
        values = "FROM (VALUES (40, 1), (NULL, 5), (10, 3), (20, 0))"
        self.assertEqual(support.results(
            [f"SELECT armtrace_percentile(column1, {arguments}) {values}"
             for arguments in ("0", "50", "75", "100", "50, column2", "75, column2")]
            + ["SELECT armtrace_percentile(1, 50) WHERE 0"]),
            [[(value,)] for value in (10, 20, 30, 40, 10, 17.5, None)])

    def test_percentile_of_many_repeated_values(self):
        values = [n * n % 1500 for n in range(20_000)] + list(range(1500, 4500))
        rows = support.results([f"SELECT armtrace_percentile(value, {percent}) FROM json_each('{values}')"
                                for percent in (25, 50, 75)])
        self.assertEqual([value for (value,), in rows], statistics.quantiles(values, method="inclusive"))

    def test_bar(self):
        self.assertEqual(support.results(["SELECT armtrace_bar(5, 8, 2), armtrace_bar(9, 1),"
                                          " armtrace_bar(-1, 1), armtrace_bar(1, 0), armtrace_bar(NULL, 1)"]),
                         [[("█▎", "█" * 20, "", "", None)]])

    def test_bad_arguments(self):
        for call in ("percentile(1, 101)", "percentile('x', 5)", "percentile(1, 5, -1)",
                     "percentile(1, NULL)",
                     "bar(1, 1, 1e6)", "bar(9e999, 1)", "flamegraph('a', -1)"):
            with self.subTest(call), self.assertRaisesRegex(QueryError, "must"):
                support.results([f"SELECT armtrace_{call}"])
