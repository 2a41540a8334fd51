"""The headline: GCC's compiler, recorded by perf in the lab, beside perf 7's report."""

import os
from pathlib import Path

from tests.bench.harness import Command
from tests.support import ROOT, quote

LARGE = Path(os.environ.get("ARMTRACE_LAB_LARGE", ROOT / "build/lab/large")).resolve()
WORK = Path(os.environ.get("ARMTRACE_LAB_WORK", ROOT / "build/lab/work")).resolve()
ITRACE = {"etm": "--itrace=b", "spe": "--itrace=i1i"}
MEASURE = {"etm": "instructions", "spe": "samples"}
FLAME_GRAPH = "SELECT length(armtrace_flamegraph(stack, self_instructions)) FROM etm_call"


def recording(kind):
    return LARGE / f"{kind}-compiler/perf.data"


def is_recorded():
    if not recording("etm").exists():
        print("(make lab-large records these inputs)")
    return recording("etm").exists()


def ask(bench, kind, *statements, **options):
    return bench.sql(recording(kind), *statements, symfs=[WORK / "guest", LARGE], **options)


def export_sql(bench, form, *options):
    return f"SELECT armtrace_export({', '.join(map(quote, [form, *options, f'output={bench.scratch}/export']))})"


def by_bucket(kind):
    return f"SELECT bucket, symbol, sum({MEASURE[kind]}) FROM {kind}_summary WHERE bucket_ns = 10000000 GROUP BY 1, 2"


def perf_report(kind):
    return Command("perf 7 report --sort sym", [WORK / "perf", "report", "-f", "-i", recording(kind), "--symfs",
                                                WORK / "guest", ITRACE[kind], "--sort", "sym", "--stdio"])


def run(bench):
    if not is_recorded():
        return
    for kind, hot_target, bucket_target in ("etm", 50, 35), ("spe", 35, 20):
        name = kind.upper()
        hot, _ = bench.compare(f"`hot_function`, {name}", ask(bench, kind, "SELECT * FROM hot_function"),
                               perf_report(kind), hot_target)
        bench.compare(f"Symbols by 10 ms bucket, {name}", ask(bench, kind, by_bucket(kind)),
                      perf_report(kind), bucket_target)
        plain = f"SELECT {'sum(instructions) FROM etm_range' if kind == 'etm' else 'count(*) FROM spe_record'}"
        total = int(bench.once(ask(bench, kind, plain)).output)
        bench.check(f"the total of {name}", sum(int(row[1]) for row in hot.rows()), total)
        in_buckets = bench.once(ask(bench, kind, f"WITH b(x, y, n) AS ({by_bucket(kind)}) SELECT sum(n) FROM b"))
        bench.check(f"the total of {name}'s buckets", int(in_buckets.output), total)
    bench.compare("`folded` export of ETM", ask(bench, "etm", export_sql(bench, "folded")), perf_report("etm"), 30)
    bench.compare("`armtrace_flamegraph` over `etm_call`", ask(bench, "etm", FLAME_GRAPH), perf_report("etm"), 20)
