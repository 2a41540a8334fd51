"""Seeks and joins beside a full scan of the same table, threads, and memory."""

from tests import crowded

SCANS = {"etm_branch": "SELECT count(*), sum(instructions) FROM etm_branch",
         "spe_record": "SELECT count(*), sum(total_latency) FROM spe_record"}
REQUESTS = 10_000


def scan(bench, table, trace):
    return bench.sql(trace, SCANS[table], label="a full scan")


def seeks(bench, table, trace, target=None):
    ends = (bench.once(bench.sql(trace, f"SELECT time_ns FROM {table} ORDER BY time_ns {direction} LIMIT 1"))
            for direction in ("ASC", "DESC"))
    middle = sum(int(end.output) for end in ends) // 2
    for work, rest in (("first rows", "LIMIT 10"),
                       ("last rows of a stream", "WHERE stream = 0 ORDER BY id DESC LIMIT 200"),
                       ("last rows by time", "ORDER BY time_ns DESC LIMIT 200"),
                       ("a time window", f"WHERE time_ns BETWEEN {middle} AND {middle + 10_000}")):
        bench.compare(f"`{table}`: {work}", bench.sql(trace, f"SELECT * FROM {table} {rest}"),
                      scan(bench, table, trace), target)


def user_tables(bench, table, trace, symbol):
    """Shuffled requests that cover each thread's time, and allocations that cover the data addresses."""
    database = bench.scratch / f"{trace}.db"
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {REQUESTS})"
    statements = [
        f"""CREATE TABLE request AS {numbers},
            t AS (SELECT tid, min(time_ns) AS first, max(time_ns) AS last FROM {table} GROUP BY tid),
            each(parts) AS (SELECT {REQUESTS} / count(*) + 1 FROM t)
            SELECT tid, first + (last + 1 - first) * i / parts AS start_ns,
                   first + (last + 1 - first) * (i + 1) / parts AS end_ns
            FROM t, each, n WHERE i < parts ORDER BY random()""",
        f"""CREATE TABLE name AS {numbers} SELECT DISTINCT {symbol} AS name FROM {table}
            UNION ALL SELECT 'absent' || i FROM n LIMIT {REQUESTS}"""]
    if table == "spe_record":
        statements.append(f"""CREATE TABLE allocation AS SELECT min(data_address) AS start, max(data_address) + 1 AS end
            FROM (SELECT data_address, ntile({REQUESTS}) OVER (ORDER BY data_address) AS part
                  FROM (SELECT DISTINCT data_address FROM spe_record WHERE data_address IS NOT NULL))
            GROUP BY part ORDER BY random()""")
    bench.once(bench.sql(trace, *statements, database=database))
    return database


def joins(bench, table, trace):
    full_scan = scan(bench, table, trace)
    symbol = "symbol" if table == "spe_record" else "from_symbol"
    value = "total_latency" if table == "spe_record" else "instructions"
    database = user_tables(bench, table, trace, symbol)
    by_time = "t.tid = u.tid AND t.time_ns >= u.start_ns AND t.time_ns < u.end_ns"
    cases = [("by tid and time", f"request u JOIN {table} t ON {by_time}"),
             ("by tid and time, written the other way", f"{table} t JOIN request u ON {by_time}"),
             ("by symbol", f"name u JOIN {table} t ON t.{symbol} = u.name")]
    if table == "spe_record":
        cases.append(("by data address", "allocation u JOIN spe_record t "
                      "ON t.data_address >= u.start AND t.data_address < u.end"))
    for work, tables in cases:
        ours = bench.sql(trace, f"SELECT count(*), sum(t.{value}) FROM {tables}", database=database)
        joined, scanned = bench.compare(f"`{table}`: 10,000 rows joined {work}", ours, full_scan, 1 / 3)
        if "time" in work:
            bench.check(work, joined.output, scanned.output)
    bench.compare(f"`{table}` joined to `mapping`", bench.sql(trace, f"""SELECT count(m.permissions) FROM {table} t
                  JOIN mapping m ON m.id = t.{symbol.replace('symbol', 'mapping_id')}"""), full_scan)


def run(bench):
    for table in SCANS:
        trace = f"{table[:3]}.data"
        seeks(bench, table, trace)
        ordered = f"SELECT max(n) FROM (SELECT pid AS n FROM {table} ORDER BY time_ns LIMIT -1)"
        bench.compare(f"`{table}` in time order", bench.sql(trace, ordered), scan(bench, table, trace))
        joins(bench, table, trace)
    large, small = (crowded.write(bench.scratch / f"crowded{count}", count) for count in (100_000, 10_000))
    bench.compare("100,000 mappings, 10,000 threads, 256 CPUs", bench.sql(large, crowded.SUMMARY),
                  bench.sql(small, crowded.SUMMARY, label="a tenth of the mappings and threads"))
    unique = "SELECT count(*) FROM (SELECT 1 FROM spe_record GROUP BY data_address)"
    for memory in "512MB", "64MB":
        bench.compare(f"`GROUP BY data_address`, memory={memory}", bench.sql("spe.data", unique, memory=memory),
                      scan(bench, "spe_record", "spe.data"))
    for trace, sql in (("etm-one-fragment.data", "SELECT sum(count) FROM etm_edge"),
                       ("spe.data", "SELECT sum(samples) FROM spe_hotspot")):
        bench.compare(f"two threads: `{sql.split()[-1]}`, {trace[:-5]}", bench.sql(trace, sql, threads=2),
                      bench.sql(trace, sql, threads=1, label="one thread"), 1.6)
