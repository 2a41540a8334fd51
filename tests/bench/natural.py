"""Queries as users write them, on the real programs, beside a full scan of the same rows."""

from tests.bench import real
from tests.bench.shapes import SCANS

QUERIES = {
    "spe_record": [
        ("`WHERE l1d_refill = 1`", "SELECT count(*) FROM spe_record WHERE l1d_refill = 1"),
        ("`WHERE l1d_refill`", "SELECT count(*) FROM spe_record WHERE l1d_refill"),
        ("joined to `cpu`", "SELECT c.core, count(*) FROM spe_record s JOIN cpu c USING (cpu) GROUP BY 1"),
        ("the summary joined to `cpu`",
         "SELECT c.core, sum(samples) FROM spe_summary s JOIN cpu c USING (cpu) GROUP BY 1"),
        ("joined to `mapping`", """SELECT m.permissions, count(*) FROM spe_record s
                                   JOIN mapping m ON m.id = s.mapping_id GROUP BY 1"""),
        ("by time and symbol", "SELECT time_ns / 10000000, symbol, count(*) FROM spe_record GROUP BY 1, 2"),
        ("the slowest loads", "SELECT * FROM spe_record WHERE operation = 'load' ORDER BY total_latency DESC LIMIT 10"),
        ("`contended_line`", "SELECT * FROM contended_line"),
        ("two reports joined", "SELECT count(*) FROM hot_function LEFT JOIN load_latency USING (symbol, binary)")],
    "etm_branch": [
        ("by disassembly", "SELECT disassembly, count(*) FROM etm_instruction GROUP BY 1"),
        ("calls of one function", "SELECT count(*) FROM etm_branch WHERE kind = 'call' AND to_symbol = 'malloc'"),
        ("by name pattern", "SELECT count(*) FROM etm_branch WHERE to_symbol LIKE '%alloc%'"),
        ("calls by function", "SELECT symbol, count(*), avg(duration_ns) FROM etm_call GROUP BY 1")],
}


def run(bench):
    if not real.is_recorded():
        return
    for table, queries in QUERIES.items():
        kind = table[:3]
        for work, sql in queries:
            bench.compare(f"{kind.upper()}: {work}", real.ask(bench, kind, sql),
                          real.ask(bench, kind, SCANS[table], label="a full scan"))
