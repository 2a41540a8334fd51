"""armtrace.arrow, read by pyarrow, pandas, Polars, DuckDB and Dask."""

import collections
import os
import shutil
import textwrap

from fixtures.generator import truth_files
from tests.packaging import KERNEL_ADDRESS, PythonCase, example, spe_truth
from tests.support import RECORDINGS, signed

PRELUDE = """
import armtrace, json, pyarrow, sqlite3
spe = armtrace.connect("spe.data", symfs="sysroot")
etm = armtrace.connect("etm.data", symfs="sysroot")

def rows(*arguments, **filters):
    table = pyarrow.table(armtrace.arrow(*arguments, **filters))
    table.validate(full=True)
    return list(zip(*table.to_pydict().values()))

def show(*values):
    print(json.dumps(values))
"""


def number(text):
    return int(text) if text else None


class Arrow(PythonCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.install_wheel()

    def script(self, text):
        return self.data_python(PRELUDE + textwrap.dedent(text))

    def test_the_manuals_example(self):
        frame, table, parquet, slowest = self.script(example("Arrow") + textwrap.dedent("""
            import pyarrow.parquet
            assert list(map(str, frame.dtypes)) == ["category", "Int64", "Int64"]
            show(json.loads(frame.to_json(orient="values")), table.rows(),
                 list(zip(*pyarrow.parquet.read_table("loads.parquet").to_pydict().values())), dict(slowest))"""))
        loads = [[row["symbol"], number(row["data_address"]), int(row["total_latency"])]
                 for row in spe_truth() if row["operation"] == "load"]
        for result in frame, table, parquet:
            self.assertCountEqual(result, loads)
        self.assertEqual(slowest, {symbol: max(row[2] for row in loads if row[0] == symbol) for symbol, _, _ in loads})

    def test_every_table_equals_sql(self):
        compared, different = self.script("""
            compared, different = [], []
            for table, in spe.execute("SELECT table_name FROM armtrace_schema WHERE kind = 'table' GROUP BY 1 "
                                      "HAVING NOT max(required)").fetchall():
                if table.startswith("sample"):
                    continue
                connection = etm if table.startswith("etm") else spe
                try:
                    expected = connection.execute(f"SELECT * FROM {table}").fetchall()
                except sqlite3.Error:
                    continue
                compared.append(table)
                if sorted(map(repr, rows(connection, table))) != sorted(map(repr, expected)):
                    different.append(table)
            show(compared, different)""")
        self.assertEqual(different, [])
        self.assertLessEqual({"spe_record", "spe_packet", "spe_summary", "etm_instruction", "etm_call", "mapping"},
                             set(compared))

    def test_filters(self):
        cases = {
            "symbol='sort_prices', operation='load'":
                lambda r: (r["symbol"], r["operation"]) == ("sort_prices", "load"),
            "symbol={'render_page', 'absent', 'sort_prices'}": lambda r: r["symbol"] in ("render_page", "sort_prices"),
            "data_address=None": lambda r: not r["data_address"],
            "total_latency=[4, 5, None]": lambda r: r["total_latency"] in ("4", "5"),
            "total_latency=range(5, 9)": lambda r: 5 <= int(r["total_latency"]) < 9,
            "total_latency=slice(100, None)": lambda r: int(r["total_latency"]) >= 100,
            "data_address=range(1, 2**64 - 1)": lambda r: r["data_address"],
            "symbol=[]": lambda r: False,
            "total_latency=range(9, 5)": lambda r: False,
        }
        answers = self.script("show(" + "".join(f"rows(spe, 'spe_record', 'pc', {case})," for case in cases) + ")")
        for (case, keeps), answer in zip(cases.items(), answers, strict=True):
            self.assertCountEqual(answer, [[int(row["pc"])] for row in spe_truth() if keeps(row)], case)

    def test_a_summary_with_its_parameter(self):
        answer, = self.script("show(rows(spe, 'spe_summary', ['bucket', 'samples'], bucket_ns=10**15))")
        self.assertEqual(answer, [[0, len(spe_truth())]])

    def test_addresses_keep_every_bit(self):
        answers = self.script(f"""
            import duckdb, polars
            found = armtrace.arrow(spe, "armtrace_symbolize", "pc", pid=1, address={KERNEL_ADDRESS})
            show(int(found.to_pandas().pc[0]), polars.DataFrame(found).item(), duckdb.sql("FROM found").fetchone()[0])
            """)
        self.assertEqual(answers, [signed(KERNEL_ADDRESS)] * 3)

    def test_a_large_piece_comes_in_bounded_batches(self):
        sizes, count = self.script("""
            batches = list(pyarrow.RecordBatchReader.from_stream(armtrace.arrow(etm, "etm_instruction")))
            show([batch.nbytes for batch in batches], sum(map(len, batches)))""")
        self.assertGreater(sum(sizes), 10e6)
        self.assertLess(max(sizes), 5e6)
        self.assertEqual(count, sum(int(row["instructions"])
                                    for row in truth_files.read(RECORDINGS / "etm.data", "ranges")))

    def test_rows_outlive_their_connection_and_cross_threads(self):
        counts, symbols = self.script("""
            import concurrent.futures, gc
            records = armtrace.arrow(spe, "spe_record", ["pc", "symbol"])
            spe.close()
            records.__arrow_c_stream__()
            half_read = pyarrow.RecordBatchReader.from_stream(records)
            half_read.read_next_batch()
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                tables = list(pool.map(pyarrow.table, [records] * 16))
            counts, column = list(map(len, tables)), tables[0]["symbol"]
            del records, half_read, tables
            gc.collect()
            show(counts, column.to_pylist())""")
        self.assertEqual(counts, [len(spe_truth())] * 16)
        self.assertCountEqual(symbols, [row["symbol"] for row in spe_truth()])

    def test_another_trace_whose_name_is_not_utf8(self):
        shutil.copy(self.home / "spe.data", self.home / os.fsdecode(b"\xff.data"))
        answer, = self.script(r"show(rows(etm, 'spe_summary', ['file', 'samples'], trace='\udcff.data'))")
        self.assertEqual(answer, [["\\xff.data", len(spe_truth())]])

    def test_a_failure_while_reading_reaches_the_consumer(self):
        message, = self.script("""
            import os, shutil
            records = armtrace.arrow(armtrace.connect(shutil.copy("spe.data", "cut.data")), "spe_record", "pc")
            os.truncate("cut.data", 100)
            try:
                pyarrow.table(records)
            except OSError as error:
                show(str(error))""")
        self.assertIn("cut.data", message)

    def test_mistakes_are_named(self):
        cases = {
            "'hot_function'": "only with SQL", "'etm_branch'": "ETM", "'spe_record', ['colour']": "no column colour",
            "'spe_record', []": "at least one", "'spe_record', ['pc', 'pc']": "twice",
            "'spe_record', ['trace']": "only be a filter", "'spe_record', ['bucket']": "needs a width",
            "'spe_record', symbol=1": "with text", "'spe_record', cpu='0'": "with integers",
            "'spe_record', cpu=[0, '1']": "mixes", "'spe_record', cpu=0.5": "float",
            "'spe_record', pc=2**64": "64 bits", "'spe_record', cpu=range(0, 4, 2)": "no step",
            "'spe_record', bucket_ns=[1, 2]": "one value", "'spe_summary', samples=1": "cannot be a filter",
            "'armtrace_symbolize'": "needs the parameter pid", "'spe_record', trace='absent.data'": "absent.data",
        }
        messages = self.script(f"""
            def message(arguments):
                try:
                    eval(f"armtrace.arrow(spe, {{arguments}})")
                except Exception as error:
                    return str(error)
            show(*map(message, {list(cases)}))""")
        for expected, message in zip(cases.values(), messages, strict=True):
            self.assertIn(expected, message)

    def test_dask_skips_sqlite_for_a_plain_query(self):
        plain, same_as_sql = self.script("""
            import armtrace.dask
            sql = "SELECT symbol, data_address FROM spe_record WHERE operation = 'load'"
            through_sqlite = armtrace.dask.query("spe.data", sql + " AND 1", symfs="sysroot").compute()
            del armtrace.dask._Query.run
            frame = armtrace.dask.query("spe.data", sql, symfs="sysroot").compute()
            show(frame.symbol.value_counts().to_dict(), frame.equals(through_sqlite))""")
        self.assertEqual(plain, collections.Counter(row["symbol"] for row in spe_truth() if row["operation"] == "load"))
        self.assertTrue(same_as_sql)
