"""Every other table beside its nearest perf command, and saving rows to a database."""

import os
import shutil
from pathlib import Path

from tests.bench.harness import Command

EXPORT_SCRIPT = Path("/usr/lib/perf-core/scripts/python/export-to-sqlite.py")
SNAPSHOT = Path(os.environ.get("ARMTRACE_CORPUS", "../shared/corpus")).resolve() / "snapshots/bugfix-exact-match"

# The table, the input, what to ask, and perf's arguments.
TABLES = [
    ("etm_range", "etm", "SELECT symbol, sum(instructions) FROM etm_range GROUP BY 1",
     "report --itrace=b --sort sym"),
    ("etm_block", "etm", "SELECT symbol, sum(instructions * count) FROM etm_block GROUP BY 1",
     "report --itrace=b --sort sym"),
    ("etm_instruction", "etm-small", "SELECT symbol, count(*) FROM etm_instruction GROUP BY 1",
     "report --itrace=i1i --sort sym"),
    ("etm_call", "etm-small", "SELECT tid, time_ns, depth, symbol FROM etm_call", "script --call-ret-trace"),
    ("etm_call", "etm", "SELECT symbol, count(*), sum(self_instructions) FROM etm_call GROUP BY 1",
     "report --itrace=cr --sort sym"),
    ("etm_packet", "etm-small", "SELECT file_offset, type, fields FROM etm_packet", "report -D"),
    ("spe_packet", "spe", "SELECT file_offset, type, fields FROM spe_packet", "report -D"),
    ("trace_block", "etm", "SELECT * FROM trace_block", "report --itrace=b --sort sym"),
    ("diagnostic", "etm", "SELECT * FROM diagnostic", "report --itrace=b --sort sym"),
    ("mapping", "samples", "SELECT * FROM mapping", "script --show-mmap-events -F tid"),
    ("thread", "samples", "SELECT * FROM thread", "report --tasks"),
    ("context_switch", "samples", "SELECT * FROM context_switch", "script --show-switch-events -F tid"),
    ("binary", "samples", "SELECT * FROM binary", "report --sort dso -g none --no-children"),
    ("symbol", "samples", "SELECT * FROM symbol", "report --sort sym -g none --no-children"),
    ("cpu", "etm", "SELECT * FROM cpu", "report --header-only -I"),
    ("trace_info", "etm", "SELECT * FROM trace_info", "report --header-only"),
]


def save_branches(bench):
    database = bench.scratch / "branches.db"
    ours = bench.sql("etm-small.data", """CREATE TABLE branch AS SELECT id, time_ns, cpu, pid, tid, kind, from_pc,
                     to_pc, from_symbol, to_symbol FROM etm_branch""", database=database)
    arguments = bench.perf("script", "etm-small.data", "--itrace=b", "-s", str(EXPORT_SCRIPT), str(database),
                           "branches").arguments
    peer = Command("perf's `export-to-sqlite.py`", arguments)
    ours.before = peer.before = lambda: database.unlink(missing_ok=True)
    try:
        bench.compare("`CREATE TABLE AS` of the branches, etm-small", ours, peer, 25)
    except RuntimeError:
        print("(perf's export-to-sqlite.py does not run; it needs python3-pyside2.qtsql and libqt5sql5-sqlite)")
        bench.compare("`CREATE TABLE AS` of the branches, etm-small", ours)


def real_snapshot(bench):
    if not (SNAPSHOT / "cc1.text_dump.bin").exists():
        print("(the corpus lacks bugfix-exact-match's memory images)")
        return
    sql = "SELECT sum(instructions) FROM etm_range"
    ours, theirs = bench.compare("instruction total of the real snapshot", bench.sql(SNAPSHOT, sql), bench.sql(
        SNAPSHOT, sql, decoder="opencsd", threads=1, label="`decoder=opencsd`, one thread"), 5)
    bench.check("the real snapshot", ours.output, theirs.output)
    if shutil.which("trc_pkt_lister"):
        bench.compare("the same", bench.sql(SNAPSHOT, sql), Command("trc_pkt_lister -decode_only", [
            "trc_pkt_lister", "-ss_dir", SNAPSHOT, "-decode_only", "-logstdout"], cwd=bench.scratch))


def run(bench):
    for table, trace, sql, perf in TABLES:
        tool, *arguments = perf.split()
        bench.compare(f"`{table}`, {trace}", bench.sql(f"{trace}.data", sql),
                      bench.perf(tool, f"{trace}.data", *arguments), 3)
    save_branches(bench)
    real_snapshot(bench)
