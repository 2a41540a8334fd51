-- atomic and exclusive accesses by line and variable, costliest first (SPE)
--
-- data_symbol TEXT: the variable accessed
-- threads INTEGER: how many made them
-- share REAL: percentage of the latency of all such accesses
-- Parameters: trace, @filters, -only_event
-- Columns: source_file, source_line, symbol, data_symbol, samples, threads, mean_latency, share, bar, binary
WITH access AS (
    SELECT binary, symbol, source_file, source_line, data_symbol, tid, samples, @spe_weight AS weight,
           @spe_latency AS latency
    FROM temp.armtrace_spe_summary(:trace)
    WHERE subclass = 'extended' AND (atomic OR exclusive) AND @filters(spe_summary)
)
SELECT source_file, source_line, symbol, data_symbol, sum(samples), count(DISTINCT tid),
       round(sum(latency) / total(weight), 1), round(100 * total(latency) / total(total(latency)) OVER (), 2),
       armtrace_bar(total(latency), total(total(latency)) OVER ()), binary
FROM access
GROUP BY binary, symbol, source_file, source_line, data_symbol
ORDER BY total(latency) DESC, source_file, source_line
