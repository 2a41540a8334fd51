"""What SQL means must not change for a virtual table: collations, NULL, and traces that outlive a statement."""

import os
import shutil
import sqlite3
import unittest

from tests import support
from tests.report_support import ask, recording, truth
from tests.support import SYSROOT, QueryError, open_sql, quote


class MeaningTest(support.TestCase):
    def test_collations_inside_subqueries(self):
        tests = ["symbol IN (SELECT 'POINTER_CHASE' COLLATE NOCASE)",
                 "symbol IN (SELECT 'pointer_chase  ' COLLATE RTRIM)",
                 "(symbol, pc) < (SELECT 'QUICK' COLLATE NOCASE, 5)",
                 "(symbol, pc) >= (SELECT 'QUICK' COLLATE NOCASE, 5)"]
        statements = [f"SELECT count(*) FROM {table} WHERE {test}"
                      for test in tests for table in ("spe_record", "plain")]
        _, *counts = support.queries(recording("faults-spe"), [
            "CREATE TABLE plain AS SELECT symbol, pc FROM spe_record", *statements], symfs=SYSROOT)
        self.assertEqual(counts[::2], counts[1::2])
        self.assertNotIn([(0,)], counts)

    def test_a_parameter_compared_with_null_matches_nothing(self):
        absent = "(SELECT pid FROM thread WHERE comm = 'absent')"
        for table, parameter in ("hot_function", "only_pid"), ("spe_hotspot", "only_tid"):
            self.assertEqual(ask("faults-spe", f"SELECT count(*) FROM {table} WHERE {parameter} = {absent}"), [(0,)])
        self.assertEqual(ask("faults-spe", "SELECT sum(weight) FROM hot_function(NULL, NULL, NULL, NULL)"),
                         [(len(truth("faults-spe", "records")),)])

    def test_ids_do_not_depend_on_other_traces(self):
        alone = ask("faults-spe", "SELECT id, mapping_id FROM spe_record")
        *_, later = support.results([open_sql(recording("twins-spe")), open_sql(recording("faults-spe")),
                                     "SELECT id, mapping_id FROM spe_record"])
        self.assertRows(later, alone)

    def test_a_report_in_a_join_runs_once(self):
        """Its statement is traced each time that it starts."""
        script = open_sql(recording("faults-spe"), symfs=SYSROOT) + """
.trace stdout --stmt
SELECT 'rows', count(*) FROM hot_instruction a LEFT JOIN load_latency b USING (symbol, binary)
WHERE (SELECT count(*) FROM miss_rate m WHERE m.symbol = a.symbol);"""
        output = support.shell(script).stdout
        self.assertEqual((output.count("WITH histogram"), output.count("WITH part")), (1, 1))
        self.assertRegex(output, r"rows\|\d\d")

    def test_a_trace_stays_the_same_file_after_a_change_of_folder(self):
        folder = self.scratch()
        for name, source in ("first", "faults-spe"), ("second", "twins-spe"):
            (folder / name).mkdir()
            shutil.copy(recording(source), folder / name / "perf.data")
        output = support.shell("SELECT 1 WHERE armtrace_open('perf.data') IS NULL;\n.cd ../second\n"
                               "SELECT count(*) FROM spe_record;", cwd=folder / "first")
        self.assertEqual(output.stdout.split(), [str(len(truth("faults-spe", "records")))])

    def test_a_trace_named_by_path_gets_the_search_options(self):
        sql = f"SELECT before > 0 FROM trace_diff({quote(recording('before-etm'))}) WHERE symbol = 'find_key'"
        self.assertEqual(ask("after-etm", sql), [(1,)])

    def test_an_option_given_twice_is_refused(self):
        with self.assertRaisesRegex(QueryError, "threads.*twice"):
            support.query(recording("faults-spe"), "SELECT 1", threads=[1, 2])


class OpenCursorTest(support.TestCase):
    """These need two statements at once, which the shell cannot have."""

    @classmethod
    def setUpClass(cls):
        if support.SHELL != ["sqlite3"]:
            raise unittest.SkipTest("Python cannot load this build")

    def test_a_replaced_file_is_read_afresh(self):
        folder = self.scratch()
        path = shutil.copy(recording("faults-spe"), folder / "perf.data")
        connection = sqlite3.connect(":memory:")
        self.addCleanup(connection.close)
        connection.enable_load_extension(True)
        connection.load_extension(str(support.EXTENSION))
        connection.execute(open_sql(path))
        old = connection.execute("SELECT id FROM spe_record")
        old.fetchone()
        os.replace(shutil.copy(recording("twins-spe"), folder / "new"), path)
        self.assertEqual(connection.execute("SELECT count(*) FROM spe_record").fetchone()[0],
                         len(truth("twins-spe", "records")))
        self.assertEqual(1 + len(old.fetchall()), len(truth("faults-spe", "records")))
