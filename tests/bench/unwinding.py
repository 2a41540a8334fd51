"""Stack dumps of a native program, beside perf."""

import subprocess

from tests.bench.harness import Command
from tests.support import ROOT

ROUNDS = "60"


def run(bench):
    program, trace = bench.scratch / "busy", bench.scratch / "stack-dumps.data"
    subprocess.run(["cc", "-O2", ROOT / "fixtures/workloads/unwinding_busy.c", "-o", program], check=True)
    subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "20000", "--call-graph", "dwarf",
                    "-o", trace, program, ROUNDS], check=True)
    report = Command("perf report --children --no-inline",
                     ["perf", "report", "-i", trace, "--children", "--no-inline", "--stdio"])
    bench.compare("`inclusive_function`, stack dumps", bench.sql(trace, "SELECT * FROM inclusive_function"), report, 4)
    ends, = bench.time(bench.sql(trace, "SELECT avg(chain_end = 'complete') > 0.99 FROM sample"))
    bench.check("the share of complete chains", ends.rows(), [["1"]])
    trace.unlink()
