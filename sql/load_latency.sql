-- load latency by source line, costliest first (SPE)
--
-- Loads count whether or not they retired.
--
-- share REAL: percentage of the latency of all loads
-- Parameters: trace
-- Columns: source_file, source_line, symbol, samples, share, bar
-- Columns: mean_latency, median_latency, p90_latency, p99_latency, saturated, binary
WITH histogram AS (
    SELECT binary, symbol, source_file, source_line, total_latency, latency_saturated, count(*) AS samples,
           iif(latency_saturated, NULL, total_latency) AS exact
    FROM temp.armtrace_spe_record(:trace)
    WHERE operation = 'load'
    GROUP BY binary, symbol, source_file, source_line, total_latency, latency_saturated
)
SELECT source_file, source_line, symbol, sum(samples),
       round(100 * total(total_latency * samples) / total(total(total_latency * samples)) OVER (), 2),
       armtrace_bar(total(total_latency * samples), total(total(total_latency * samples)) OVER ()),
       round(total(exact * samples) / sum(samples) FILTER (WHERE exact IS NOT NULL), 1),
       armtrace_percentile(exact, 50, samples), round(armtrace_percentile(exact, 90, samples), 1),
       round(armtrace_percentile(exact, 99, samples), 1), sum(iif(latency_saturated, samples, 0)), binary
FROM histogram
GROUP BY binary, symbol, source_file, source_line
ORDER BY total(total_latency * samples) DESC, source_file, source_line
