"""How long armtrace goes on after sqlite3_interrupt, at worst, over moments spread through each query."""

import sqlite3
import threading
import time

from tests.bench.headline import BY_SYMBOL
from tests.support import EXTENSION, open_sql

TARGET_MS = 100
MOMENTS = 12
QUERIES = [
    ("`etm_edge` by symbol", "etm-wide", BY_SYMBOL["etm_edge"]),
    ("`spe_hotspot` by symbol", "spe-wide", BY_SYMBOL["spe_hotspot"]),
    ("`GROUP BY data_address`", "spe", "SELECT count(*) FROM (SELECT 1 FROM spe_record GROUP BY data_address)"),
    ("a filter that nothing passes", "etm-one-fragment", "SELECT count(*) FROM etm_branch WHERE instructions < 0"),
    ("`etm_call`", "etm", "SELECT count(*) FROM etm_call WHERE depth > 1000"),
    ("the `folded` export", "etm", "SELECT length(armtrace_export('folded'))"),
    ("`sample_frame` by line", "samples-zstd", "SELECT source_line, count(*) FROM sample_frame GROUP BY 1"),
]


def run_until(script, seconds):
    """How long the script ran in all, and how much of that came after the interrupt."""
    connection = sqlite3.connect(":memory:")
    connection.enable_load_extension(True)
    connection.load_extension(str(EXTENSION))
    marks = [time.perf_counter()]
    timer = threading.Timer(seconds, lambda: (marks.append(time.perf_counter()), connection.interrupt()))
    timer.start()
    try:
        connection.executescript(script)
    except sqlite3.OperationalError as error:
        if str(error) != "interrupted":
            raise
    ended = time.perf_counter()
    timer.cancel()
    timer.join()
    connection.close()
    return ended - marks[0], ended - marks[1] if marks[1:] else 0


def run(bench):
    for work, trace, sql in QUERIES:
        script = open_sql(bench.inputs / f"{trace}.data", symfs=bench.sysroot) + sql
        whole, _ = run_until(script, 3600)
        worst = 1000 * max(run_until(script, whole * (n + 0.5) / MOMENTS)[1] for n in range(MOMENTS))
        bench.misses += [f"interrupting {work}"] if worst > TARGET_MS else []
        print(f"| Interrupting {work}, {trace} | {worst:.0f} ms | | the whole query | {whole:.3f} s | |"
              f" {TARGET_MS} ms{', missed' if worst > TARGET_MS else ''} |", flush=True)
