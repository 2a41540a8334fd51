"""The cost of loading the extension, and the main queries through each interface beside the plain shell."""

import dataclasses
import os
import shutil
import sys

from tests.bench.harness import Command
from tests.bench.headline import BY_SYMBOL
from tests.hosts import DATA_PYTHON, NODE_MODULES
from tests.support import EXTENSION, ROOT, SHELL, quote

LOAD_TARGET_MS = 10
PYTHON = """import armtrace, sys
trace, symfs, sql = sys.argv[1:]
for name, count in {}:
    print(name if isinstance(name, str) else "", count, sep="\\t")
"""
ROWS = {
    "Python": "armtrace.connect(trace, symfs=symfs).execute(sql)",
    "pandas": "pandas.read_sql(sql, armtrace.connect(trace, symfs=symfs)).values",
    "Dask": "armtrace.dask.query(trace, sql, symfs=symfs).compute().values[:, :2]",
    "Datasette": "asyncio.run(ask(trace, symfs, sql))",
}
DATASETTE = """import asyncio, armtrace.datasette, datasette.app, datasette.plugins
datasette.plugins.pm.register(armtrace.datasette)
async def ask(trace, symfs, sql):
    server = datasette.app.Datasette(metadata={"plugins": {"armtrace": {"trace": trace, "symfs": symfs}}},
                                     settings={"sql_time_limit_ms": 60000, "max_returned_rows": 100000})
    return (await server.client.get("/_memory.json", params={"sql": sql})).json()["rows"]
"""
NODE = """const [extension, trace, symfs, sql] = process.argv.slice(1);
const db = require("better-sqlite3")(":memory:").loadExtension(extension).defaultSafeIntegers(true);
db.prepare("SELECT armtrace_open(?, 'symfs=' || ?)").get(trace, symfs);
for (const row of db.prepare(sql).raw().iterate()) console.log(row.join("\\t"));
"""


def time_loading(bench):
    start = [*SHELL, "-init", "/dev/null", ":memory:"]
    bare, loaded = dataclasses.replace(bench, runs=101).time(
        Command("sqlite3", [*start, "SELECT 1"]),
        Command("armtrace", [*start, f".load {quote(EXTENSION)}", "SELECT 1"]))
    added = 1000 * (loaded.seconds - bare.seconds)
    bench.misses += ["loading"] if added >= LOAD_TARGET_MS else []
    print(f"| Loading the extension | {loaded.seconds:.4f} s | {loaded.peak_mb:.0f} MB | sqlite3 alone |"
          f" {bare.seconds:.4f} s | +{added:.1f} ms | under {LOAD_TARGET_MS} ms |")


def interfaces(bench):
    """The start of each command; the trace, the sysroot and the query follow."""
    yield "the launcher", ["sh", "-c", '"$0" "$1" --symfs "$2" ".mode tabs" ".headers off" "$3"',
                           EXTENSION.parent / "bin/armtrace"]
    yield "Python", [sys.executable, "-c", PYTHON.format(ROWS["Python"])]
    if DATA_PYTHON.exists() and NODE_MODULES.exists():
        yield "pandas", [DATA_PYTHON, "-c", "import pandas\n" + PYTHON.format(ROWS["pandas"])]
        yield "Dask", [DATA_PYTHON, "-c", "import armtrace.dask\n" + PYTHON.format(ROWS["Dask"])]
        yield "Datasette", [DATA_PYTHON, "-c", DATASETTE + PYTHON.format(ROWS["Datasette"])]
        yield "Node", ["node", "-e", NODE, EXTENSION]
    else:
        print("(.ci/packages installs pandas, Dask, Datasette and Node's better-sqlite3)")


def run(bench):
    time_loading(bench)
    package = shutil.copytree(ROOT / "ext/packaging/python/armtrace", bench.scratch / "site/armtrace")
    shutil.copy(EXTENSION, package)
    env = {**os.environ, "PYTHONPATH": str(package.parent), "NODE_PATH": str(NODE_MODULES)}
    for name, start in interfaces(bench):
        for table in "spe_record", "etm_edge":
            trace, sql = bench.inputs / f"{table[:3]}.data", BY_SYMBOL[table]
            ours, shell = bench.compare(f"`{table}` by symbol, through {name}",
                                        Command(name, [*start, trace, bench.sysroot, sql], env=env),
                                        bench.sql(trace, sql, label="sqlite3"))
            bench.check(f"{table} through {name}", ours.rows(), shell.rows())
