"""Every report and export on the large inputs, and profiles against perf's route to them."""

import shlex

from tests.bench.harness import Command
from tests.support import quote

ANY_SOURCE = ["hot_function", "hot_line", "hot_instruction", "annotate('malloc')", "trace_diff('{trace}')"]
REPORTS = {
    "etm.data": [*ANY_SOURCE, "call_graph", "indirect_target", "slowest_call", "loop_trip", "first_run",
                 "instruction_coverage", "line_coverage", "branch_coverage", "before_fault"],
    "spe.data": [*ANY_SOURCE, "load_latency", "memory_level", "tlb_region", "contended_line", "hot_atomic",
                 "mispredicted_branch", "sve_lane_use"],
    "samples.data": ANY_SOURCE[:2],
}
EXPORTS = {"etm.data": ["autofdo", "lcov", "folded", "chrome"], "spe.data": ["bolt", "folded"],
           "samples.data": ["folded"]}


def export(bench, trace, form):
    output = quote(f"output={bench.scratch / 'export'}")
    return bench.sql(trace, f"SELECT armtrace_export('{form}', 'binary=mix', {output})")


def perf_route(bench):
    """Branch stacks as text, which is where perf2bolt and llvm-profgen start.

    Stacks of 64 every 576 instructions, about 64 branches, so that it covers the trace once, as we do.
    """
    injected = bench.scratch / "injected.data"
    perf = ["perf", "--buildid-dir", bench.scratch / "cache"]  # inject has no --symfs
    steps = [[*perf, "buildid-cache", "-u", bench.sysroot / "usr/bin/mix"],
             [*perf, "inject", "--itrace=Zi576il64", "--strip", "-i", bench.inputs / "etm.data", "-o",
              injected],
             [*perf, "script", "-F", "pid,ip,brstack", "-i", injected]]
    return Command("perf inject --itrace, perf script",
                   ["sh", "-c", " && ".join(shlex.join(map(str, step)) for step in steps)])


def run(bench):
    for form in ("bolt", "llvm"):
        bench.compare(f"etm.data to `{form}`", export(bench, "etm.data", form), perf_route(bench), target=20)
    branches = sum(int(line.rsplit(":", 1)[1])
                   for line in (bench.scratch / "export").read_text().splitlines() if "->" in line)
    bench.check("taken branches", branches, bench.totals["etm.data"]["taken_branches"])

    for trace, reports in REPORTS.items():
        for report in reports:
            sql = "SELECT * FROM " + report.format(trace=bench.inputs / trace)
            bench.compare(f"`{report.split('(')[0]}` on {trace}", bench.sql(trace, sql))
        for form in EXPORTS[trace]:
            bench.compare(f"{trace} to `{form}`", export(bench, trace, form))
