"""Files of a gigabyte or more: seeks beside a full scan, and time and memory beside the usual inputs."""

import json

from tests.bench import shapes
from tests.bench.harness import Command
from tests.bench.headline import BY_SYMBOL, counts

MEMORY_MB = 512
UNIQUE = {"spe": "SELECT count(*) FROM (SELECT 1 FROM spe_record GROUP BY data_address)",
          "etm": "SELECT count(*) FROM (SELECT 1 FROM etm_branch WHERE cpu = 0 GROUP BY time_ns, from_pc)"}
WINDOWS = """WITH RECURSIVE u(t) AS MATERIALIZED (
    SELECT time_ns FROM (SELECT time_ns FROM etm_branch LIMIT 1) UNION ALL SELECT t + 3000000 FROM u LIMIT 2000)
    SELECT count(*) FROM u CROSS JOIN etm_branch ON time_ns BETWEEN t AND t + 100"""


def growth(bench, work, kind, sql, memory=MEMORY_MB, reads_all=True):
    """Linear time is a ratio of at least the sizes'; a fifth is allowed for noise."""
    large, usual = (f"{kind}{suffix}.data" for suffix in ("-large", ""))
    share = (bench.inputs / usual).stat().st_size / (bench.inputs / large).stat().st_size
    result, _ = bench.compare(f"{work}, {kind}-large", bench.sql(large, sql, memory=f"{memory}MB"),
                              bench.sql(usual, sql, memory=f"{memory}MB", label=kind),
                              0.8 * share if reads_all else None)
    shell = bench.once(bench.sql("etm-small.data", "SELECT 1"))
    bench.misses += [f"memory of {work}"] if result.peak_mb - shell.peak_mb > memory else []
    return result


def run(bench):
    totals = json.loads((bench.inputs / "large.json").read_text())
    for table, sql in BY_SYMBOL.items():
        bench.once(Command("into the page cache", ["cksum", bench.inputs / f"{table[:3]}-large.data"]))
        found = counts(growth(bench, f"`{table}` by symbol", table[:3], sql))
        if table.startswith("spe"):
            bench.check(table, sum(found.values()), totals["spe-large.data"]["records"])
    for memory in MEMORY_MB, 64:
        for kind, sql in UNIQUE.items():
            growth(bench, f"a nearly unique `GROUP BY`, memory={memory}MB", kind, sql, memory)
        growth(bench, f"2,000 narrow time windows, memory={memory}MB", "etm", WINDOWS, memory, False)
    for table in shapes.SCANS:
        shapes.seeks(bench, table, f"{table[:3]}-large.data", target=10)
    shapes.joins(bench, "spe_record", "spe-large.data")
