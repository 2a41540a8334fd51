-- the accesses to each line of contended_line, by offset, instruction, thread and NUMA node (SPE)
--
-- cache_line INTEGER: the line's first address in that process
-- cache_line_id INTEGER: joins with contended_line
-- line_offset INTEGER: the byte of the line at which they start
-- data_symbol TEXT: the variable there
-- data_type TEXT: its type
-- data_field TEXT: the field
-- tid INTEGER: the thread
-- numa_node INTEGER: of the CPU that it ran on
-- samples INTEGER: retired accesses
-- writes INTEGER: stores and atomics among them
-- transfers INTEGER: those that another core's cache served
-- remote INTEGER: those that another socket served
-- share REAL: percentage of the line's latency
-- Parameters: trace, @filters, -only_event
-- Columns: cache_line, line_offset, data_field, symbol, symbol_offset, tid, numa_node, samples, writes, transfers
-- Columns: remote, mean_latency, share, bar, data_symbol, data_type, source_file, source_line, pid, cache_line_id, file
WITH user AS (
    SELECT cache_line_id, tid, operation = 'store' OR atomic IS 1 AS is_write
    FROM temp.armtrace_spe_summary(:trace)
    WHERE cache_line_id IS NOT NULL AND retired IS NOT 0 AND @filters(spe_summary)
), contended AS MATERIALIZED (
    SELECT cache_line_id FROM user GROUP BY cache_line_id HAVING max(is_write) AND min(tid) <> max(tid)
), node AS MATERIALIZED (
    SELECT file, cpu, numa_node FROM temp.armtrace_cpu(:trace)
), access AS MATERIALIZED (
    SELECT cache_line_id, file, cpu, pid, tid, pc, cache_line, data_address & 63 AS line_offset, data_symbol,
           data_type, data_field, symbol, symbol_offset, source_file, source_line, total_latency,
           operation = 'store' OR atomic IS 1 AS is_write,
           snooped OR data_source IN ('peer_core', 'local_cluster', 'peer_cluster', 'remote') AS is_transfer,
           remote_access OR data_source IN ('remote', 'remote_dram') AS is_remote
    FROM temp.armtrace_spe_record(:trace)
    WHERE cache_line_id IN contended AND retired IS NOT 0 AND @filters(spe_record)
)
SELECT cache_line, line_offset, data_field, symbol, symbol_offset, tid, numa_node, count(*), sum(is_write),
       sum(is_transfer), sum(is_remote), round(avg(total_latency), 1),
       round(100 * total(total_latency) / total(total(total_latency)) OVER line, 2),
       armtrace_bar(total(total_latency), total(total(total_latency)) OVER line),
       data_symbol, data_type, source_file, source_line, pid, cache_line_id, file
FROM access LEFT JOIN node USING (file, cpu)
GROUP BY cache_line_id, line_offset, pc, tid, numa_node
WINDOW line AS (PARTITION BY cache_line_id)
ORDER BY total(total(total_latency)) OVER line DESC, cache_line_id, line_offset, pc, tid, numa_node
