-- cache lines that several threads use and one writes, costliest first (SPE)
--
-- Threads of different processes count where they share the memory. Only retired operations count. SPE gives no
-- access sizes, so accesses overlap here only if they start at the same address.
--
-- pid INTEGER: the process; of several, the lowest
-- cache_line INTEGER: its first address there
-- cache_line_id INTEGER: joins with spe_record and contended_access
-- data_symbol TEXT: the variables in it, joined by commas
-- fields TEXT: the fields in it, each after its type
-- sharing TEXT: true if every written address is used by another thread too, false if none is, else mixed
-- threads INTEGER: how many used it
-- processes INTEGER: how many processes they belong to
-- samples INTEGER: retired accesses
-- writes INTEGER: stores and atomics among them
-- transfers INTEGER: those that another core's cache served
-- offsets TEXT: the bytes of the line at which they start
-- symbols TEXT: the functions that made them
-- share REAL: percentage of the latency on all contended lines
-- Parameters: trace, @filters, -only_event
-- Columns: pid, cache_line, data_symbol, sharing, threads, samples, writes, transfers, mean_latency, share, bar
-- Columns: offsets, symbols, file, fields, processes, cache_line_id
WITH user AS (
    SELECT cache_line_id, tid, operation = 'store' OR atomic IS 1 AS is_write
    FROM temp.armtrace_spe_summary(:trace)
    WHERE cache_line_id IS NOT NULL AND retired IS NOT 0 AND @filters(spe_summary)
), contended AS MATERIALIZED (
    SELECT cache_line_id FROM user GROUP BY cache_line_id HAVING max(is_write) AND min(tid) <> max(tid)
), access AS MATERIALIZED (
    SELECT cache_line_id, file, pid, tid, cache_line, data_address & 63 AS line_offset, data_symbol, symbol,
           data_type || '.' || data_field AS field, total_latency, operation = 'store' OR atomic IS 1 AS is_write,
           snooped OR data_source IN ('peer_core', 'local_cluster', 'peer_cluster', 'remote') AS is_transfer
    FROM temp.armtrace_spe_record(:trace)
    WHERE cache_line_id IN contended AND retired IS NOT 0 AND @filters(spe_record)
), address AS (
    SELECT cache_line_id, line_offset, max(is_write) AS is_written, min(tid) <> max(tid) AS is_shared
    FROM access
    GROUP BY cache_line_id, line_offset
), verdict AS (
    SELECT cache_line_id, group_concat(line_offset) AS offsets,
           CASE WHEN min(is_shared) FILTER (WHERE is_written) THEN 'true'
                WHEN max(is_shared) FILTER (WHERE is_written) THEN 'mixed' ELSE 'false' END AS sharing
    FROM address
    GROUP BY cache_line_id
), line AS (
    -- With min(), the bare columns come from the same row as the process.
    SELECT cache_line_id, file, min(pid) AS pid, cache_line, group_concat(DISTINCT data_symbol) AS variables,
           count(DISTINCT tid) AS threads, count(DISTINCT pid) AS processes, count(*) AS samples,
           sum(is_write) AS writes, sum(is_transfer) AS transfers, avg(total_latency) AS mean_latency,
           total(total_latency) AS cycles, group_concat(DISTINCT symbol) AS symbols,
           group_concat(DISTINCT field) AS fields
    FROM access
    GROUP BY cache_line_id
)
SELECT pid, cache_line, variables, sharing, threads, samples, writes, transfers, round(mean_latency, 1),
       round(100 * cycles / total(cycles) OVER (), 2), armtrace_bar(cycles, total(cycles) OVER ()),
       offsets, symbols, file, fields, processes, cache_line_id
FROM line JOIN verdict USING (cache_line_id)
ORDER BY cycles DESC, file, pid, cache_line
