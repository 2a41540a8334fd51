-- cache lines that several threads of a process use and one writes, costliest first (SPE)
--
-- Only retired operations count. SPE gives no access sizes, so accesses overlap here only if they start at the
-- same address.
--
-- cache_line INTEGER: its first address
-- data_symbol TEXT: the variables in it, joined by commas
-- sharing TEXT: true if every written address is used by another thread too, false if none is, else mixed
-- threads INTEGER: how many used it
-- samples INTEGER: retired accesses
-- writes INTEGER: stores and atomics among them
-- transfers INTEGER: those that another core's cache served
-- offsets TEXT: the bytes of the line at which they start
-- symbols TEXT: the functions that made them
-- share REAL: percentage of the latency on all contended lines
-- Parameters: trace
-- Columns: pid, cache_line, data_symbol, sharing, threads, samples, writes, transfers, mean_latency, share, bar
-- Columns: offsets, symbols, file
WITH written AS MATERIALIZED (
    SELECT cache_line FROM temp.armtrace_spe_record(:trace) WHERE operation = 'store'
    UNION
    SELECT cache_line FROM temp.armtrace_spe_record(:trace) WHERE atomic = 1
), access AS MATERIALIZED (
    -- The plus keeps SQLite from searching the trace once for each line.
    SELECT file, pid, tid, cache_line, data_address, data_symbol, symbol, total_latency,
           operation = 'store' OR atomic IS 1 AS is_write,
           snooped OR data_source IN ('peer_core', 'local_cluster', 'peer_cluster', 'remote') AS is_transfer
    FROM temp.armtrace_spe_record(:trace)
    WHERE data_address IS NOT NULL AND retired IS NOT 0 AND +cache_line IN written
), address AS (
    SELECT file, pid, cache_line, data_address, max(is_write) AS is_written, min(tid) <> max(tid) AS is_shared
    FROM access
    GROUP BY file, pid, data_address
), verdict AS (
    SELECT file, pid, cache_line, group_concat(data_address & 63) AS offsets,
           CASE WHEN min(is_shared) FILTER (WHERE is_written) THEN 'true'
                WHEN max(is_shared) FILTER (WHERE is_written) THEN 'mixed' ELSE 'false' END AS sharing
    FROM address
    GROUP BY file, pid, cache_line
    HAVING max(is_written)
), line AS (
    SELECT file, pid, cache_line, group_concat(DISTINCT data_symbol) AS variables,
           count(DISTINCT tid) AS threads, count(*) AS samples, sum(is_write) AS writes,
           sum(is_transfer) AS transfers, avg(total_latency) AS mean_latency, total(total_latency) AS cycles,
           group_concat(DISTINCT symbol) AS symbols
    FROM access
    GROUP BY file, pid, cache_line
    HAVING threads > 1
)
SELECT pid, cache_line, variables, sharing, threads, samples, writes, transfers, round(mean_latency, 1),
       round(100 * cycles / total(cycles) OVER (), 2), armtrace_bar(cycles, total(cycles) OVER ()),
       offsets, symbols, file
FROM line JOIN verdict USING (file, pid, cache_line)
ORDER BY cycles DESC, file, pid, cache_line
