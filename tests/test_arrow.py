"""Arrow streams, read by a consumer in C. test_packages_arrow.py has the real ones."""

import subprocess

from fixtures.generator import truth_files
from tests import support
from tests.support import RECORDINGS, SYSROOT, quote
from tests.test_host import HOST

CONSUMER = support.EXTENSION.with_name("consumer.so")
LOAD = f"SELECT load_extension({quote(CONSUMER)})"


def reading(table, columns):
    return f"SELECT arrow_text(armtrace_ticket(), '{table}', {', '.join(map(quote, columns.split()))})"


def rows(name, table, columns):
    _, ((text,),) = support.queries(RECORDINGS / name, [LOAD, reading(table, columns)], symfs=SYSROOT, threads=3)
    return [tuple(line.split("\t")) for line in text.splitlines()]


class Streams(support.TestCase):
    def test_spe_records(self):
        self.assertCountEqual(rows("spe.data", "spe_record", "pc symbol data_address"), [
            (row["pc"], row["symbol"], row["data_address"] or "NULL")
            for row in truth_files.read(RECORDINGS / "spe.data", "records")])

    def test_each_kind_of_column_and_table_equals_sql(self):
        for name, table, columns in [
                ("etm.data", "etm_instruction", "id pc symbol binary cpu tid time_ns source_line"),
                ("etm.data", "etm_call", "id stack"), ("before-spe.data", "spe_packet", "file_offset type bytes"),
                ("spe.data", "spe_summary", "symbol samples l1d_refill"), ("spe.data", "thread", "tid comm")]:
            values = ", ".join("hex(bytes)" if column == "bytes" else f"ifnull({column} || '', 'NULL')"
                               for column in columns.split())
            expected = support.query(RECORDINGS / name, f"SELECT {values} FROM {table}", symfs=SYSROOT)
            self.assertRows(sorted(rows(name, table, columns)), sorted(expected), table)

    def test_a_ticket_works_once(self):
        for sql in ("SELECT arrow_text(7, 'thread', 'tid')",
                    "WITH t AS MATERIALIZED (SELECT armtrace_ticket() AS n) "
                    "SELECT arrow_text(n, 'thread', 'tid'), arrow_text(n, 'cpu', 'cpu') FROM t"):
            with self.assertRaisesRegex(support.QueryError, "another copy of armtrace"):
                support.queries(RECORDINGS / "spe.data", [LOAD, sql])


class Faults(support.TestCase):
    def test_allocations(self):
        """Also those of the flame graph."""
        for name, sql in [("before-spe", reading("spe_record", "pc symbol data_address")),
                          ("crash-etm", reading("etm_call", "id stack")),
                          ("crash-etm", "SELECT armtrace_flamegraph(stack || ';f(int)', 0.5, 'A', 1) FROM etm_call")]:
            opening = support.open_sql(RECORDINGS / f"{name}.data", symfs=SYSROOT, threads=1)
            done = subprocess.run([*HOST, "allocations", CONSUMER, opening, sql], capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, sql + done.stdout[-10:] + done.stderr)
