-- atomic and exclusive accesses by line and variable, costliest first (SPE)
--
-- data_symbol TEXT: the variable accessed
-- threads INTEGER: how many made them
-- share REAL: percentage of the latency of all such accesses
-- Parameters: trace
-- Columns: source_file, source_line, symbol, data_symbol, samples, threads, mean_latency, share, bar, binary
WITH access AS (
    SELECT binary, symbol, source_file, source_line, data_symbol, tid, total_latency
    FROM temp.armtrace_spe_record(:trace)
    WHERE subclass = 'extended' AND (atomic OR exclusive)
)
SELECT source_file, source_line, symbol, data_symbol, count(*), count(DISTINCT tid), round(avg(total_latency), 1),
       round(100 * total(total_latency) / total(total(total_latency)) OVER (), 2),
       armtrace_bar(total(total_latency), total(total(total_latency)) OVER ()), binary
FROM access
GROUP BY binary, symbol, source_file, source_line, data_symbol
ORDER BY total(total_latency) DESC, source_file, source_line
