"""The Python package, alone and with pandas, Dask and Datasette."""

import collections
import json
import os
import re
import shutil
import subprocess
import textwrap
import urllib.error
import urllib.parse
import urllib.request

from fixtures.generator import truth_files
from tests.hosts import DATA_PYTHON
from tests.packaging import (ENVIRONMENT, KERNEL_ADDRESS, PythonCase, checkout, example, execute,
                             spe_truth)
from tests.support import RECORDINGS, signed

ASK = """
import armtrace, json, sys
print(json.dumps(armtrace.connect(sys.argv[1], symfs="sysroot").execute(sys.argv[2]).fetchall()))
"""


class FromGit(PythonCase):
    def test_pip_compiles_it(self):
        self.require("git")
        with checkout() as source:
            for command in ["init"], ["add", "."], ["commit", "-m", "All"]:
                execute("git", "-c", "user.name=Test", "-c", "user.email=t@localhost", *command, cwd=source)
            self.pip_install(f"git+file://{source}", env={"CFLAGS": "-O0"})
        self.check_answers(lambda trace, sql: self.python(ASK, trace, sql))
        shown = self.call("site/bin/armtrace", "--symfs=sysroot", "hot_function", env={"PYTHONPATH": "site"})
        self.assertIn("compress_page", shown.stdout)


class FromWheel(PythonCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.install_wheel()

    def test_queries(self):
        self.check_answers(lambda trace, sql: self.python(ASK, trace, sql))

    def test_it_is_typed_and_names_its_platform(self):
        self.assertRegex(self.wheel.name, rf"-py3-none-manylinux_2_\d+_{os.uname().machine}\.whl")
        self.assertTrue((self.home / "site/armtrace/py.typed").exists())

    def test_load_into_a_connection_of_ones_own(self):
        shutil.copy(self.home / "spe.data", self.home / os.fsdecode(b"it's \xff.data"))
        path, summary, count, refusal = self.python("""
            import armtrace, json, os, pathlib, sqlite3
            connection = sqlite3.connect(":memory:")
            armtrace.load(connection)
            summary = armtrace.open_trace(connection, os.fsdecode(b"it's \\xff.data"), name="a", threads=1,
                                          symfs=[".", pathlib.Path("sysroot")], vmlinux=None)
            count, = connection.execute("SELECT count(symbol) FROM spe_record('a')").fetchone()
            try:
                connection.execute("SELECT load_extension('absent')")
            except sqlite3.Error as error:
                print(json.dumps([armtrace.loadable_path(), summary, count, str(error)]))
            """)
        self.assertEqual(path, str(self.home / "site/armtrace/armtrace.so"))
        self.assertIn("SPE trace", summary)
        self.assertEqual((count, refusal), (len(spe_truth()), "not authorized"))

    def test_errors_name_their_cause(self):
        for call, message in [("connect('absent.data')", "absent.data"),
                              ("connect('spe.data', colour='red')", "unknown option"),
                              ("load(object())", "--enable-loadable-sqlite-extensions")]:
            self.assertIn(message, self.python(f"""
                import armtrace, json, sqlite3
                try:
                    armtrace.{call}
                except sqlite3.Error as error:
                    print(json.dumps(str(error)))
                """))

    def test_pandas_new_and_debians(self):
        script = example("SQL and pandas") + "print(frame.to_json(orient='values'))"
        for rows in self.data_python(script), self.python(script):
            self.assertCountEqual(map(tuple, rows), [
                (row["symbol"], int(row["data_address"]) if row["data_address"] else None)
                for row in spe_truth()])
            self.assertEqual({type(address) for _, address in rows}, {int, type(None)})

    def test_pandas_keeps_every_bit_of_an_address(self):
        script = re.sub(r"sql = .*", f"sql = 'VALUES ({signed(KERNEL_ADDRESS)}), (NULL)'", example("SQL and pandas"))
        script += "print(frame.to_json(orient='values'))"
        for rows in self.data_python(script), self.python(script):
            self.assertEqual(rows, [[signed(KERNEL_ADDRESS)], [None]])

    def test_dask_merges_a_fleet_on_two_workers(self):
        (self.home / "fleet").mkdir()
        (self.home / "fleet/a-broken.data").write_text("not a recording")
        shutil.copy(self.home / "spe.data", self.home / "fleet/no-etm.data")
        expected = collections.Counter()
        for name in "etm", "twins-etm", "faults-etm", "before-etm", "after-etm", "sharing-etm":
            shutil.copy(RECORDINGS / f"{name}.data", self.home / f"fleet/good-{name}.data")
            expected.update(f"{row['from_symbol']}>{row['to_symbol']}"
                            for row in truth_files.read(RECORDINGS / f"{name}.data", "branches"))
        merged, alone, bad, workers = self.data_python(textwrap.dedent("""
            import json
            from distributed import Client
            client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"})
            """) + example("Dask") + textwrap.dedent("""
            alone = armtrace.connect("fleet/good-*.data", symfs="sysroot").execute(
                "SELECT ifnull(from_symbol, '') || '>' || ifnull(to_symbol, ''), sum(count) "
                "FROM etm_edge GROUP BY 1")
            merged = {f"{a}>{b}": n for a, b, n in profile.reset_index().fillna("").values}
            workers = {worker for held in client.who_has(edges).values() for worker in held}
            print(json.dumps([merged, dict(alone), dict(bad.values), len(workers)]))
            client.shutdown()
            """))
        self.assertEqual(merged, alone)
        self.assertEqual(merged["main>load_sessions"], expected["main>load_sessions"])
        self.assertEqual(merged["find_key>find_key"], expected["find_key>find_key"])
        self.assertEqual(sorted(bad), ["fleet/a-broken.data", "fleet/no-etm.data"])
        self.assertIn("ETM", bad["fleet/no-etm.data"])
        self.assertEqual(workers, 2)

    def test_dask_keeps_every_bit_of_an_address(self):
        rows = self.data_python("""
            import armtrace.dask, sys
            frame = armtrace.dask.query(["spe.data"], "SELECT armtrace_address(?) a, NULL b UNION ALL "
                                        "SELECT NULL, NULL", sys.argv[1:], dtypes={"b": "Int64"}).compute()
            assert frame.b.dtype == "Int64"
            print(frame.to_json(orient="values"))
            """, hex(KERNEL_ADDRESS))
        self.assertEqual(rows, [[signed(KERNEL_ADDRESS), None, "spe.data", None],
                                [None, None, "spe.data", None]])

    def test_dask_raises_the_callers_mistakes(self):
        errors = self.data_python("""
            import armtrace.dask, json
            errors = []
            for arguments in [("*.absent", "SELECT 1"), ("spe.data", "SELECT nonsense"),
                              ("spe.data", "SELECT 1 AS error"), (["absent.data"], "SELECT 1")]:
                try:
                    armtrace.dask.query(*arguments)
                except Exception as error:
                    errors.append(str(error))
            print(json.dumps(errors))
            """)
        for error, message in zip(errors, ["no recordings", "nonsense", "distinct names", "every recording"],
                                  strict=True):
            self.assertIn(message, error)

    def serve(self, trace):
        """Starts Datasette as the manual says, and returns a function that sends it a query."""
        (self.home / "metadata.json").write_text(example("Datasette").replace("perf.data", trace))
        server = self.enterContext(subprocess.Popen(
            [self.installed(DATA_PYTHON), "-m", "datasette", "-m", "metadata.json", "--port", "0",
             "--setting", "sql_time_limit_ms", "60000"],
            cwd=self.home, env={**ENVIRONMENT, "PYTHONPATH": str(self.home / "site")}, text=True,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE))
        self.addCleanup(server.terminate)
        address = next(match[0] for line in server.stderr if (match := re.search(r"http://[\d.:]+", line)))

        def ask(sql):
            with urllib.request.urlopen(f"{address}/_memory.json?sql={urllib.parse.quote(sql)}") as page:
                return json.load(page)["rows"]
        return ask

    def test_datasette(self):
        self.check_answers(lambda trace, sql: self.serve(trace)(sql))

    def test_datasette_serves_only_its_trace(self):
        ask = self.serve("spe.data")
        for sql in "SELECT armtrace_open('etm.data')", "SELECT count(*) FROM etm_branch('etm.data')":
            with self.assertRaises(urllib.error.HTTPError) as refusal:
                ask(sql)
            self.assertIn("locked", json.load(refusal.exception)["error"])
