-- load latency by source line, costliest first (SPE)
--
-- Loads count whether or not they retired.
--
-- share REAL: percentage of the latency of all loads
-- mean_issue REAL: the part of the mean spent waiting to issue
-- mean_translation REAL: the part spent waiting for the MMU
-- mean_access REAL: the rest, which is mostly the memory's
-- Parameters: trace, @filters, -only_event
-- Columns: source_file, source_line, symbol, samples, share, bar
-- Columns: mean_latency, median_latency, p90_latency, p99_latency, saturated, binary
-- Columns: mean_issue, mean_translation, mean_access
WITH histogram AS (
    SELECT binary, symbol, source_file, source_line, latency_saturated, samples, @spe_weight AS weight,
           @spe_latency AS cycles, iif(latency_saturated, NULL, latency) AS exact,
           iif(latency_saturated, NULL, 1.0 * issue_latency / samples) AS issue,
           iif(latency_saturated, NULL, 1.0 * translation_latency / samples) AS translation
    FROM temp.armtrace_spe_summary(:trace)
    WHERE operation = 'load' AND @filters(spe_summary)
), line AS (
    SELECT binary, symbol, source_file, source_line, sum(samples) AS samples, total(cycles) AS cycles,
           total(exact * weight) / sum(weight) FILTER (WHERE exact IS NOT NULL) AS mean,
           total(issue * weight) / sum(weight) FILTER (WHERE issue IS NOT NULL) AS issue,
           total(translation * weight) / sum(weight) FILTER (WHERE translation IS NOT NULL) AS translation,
           armtrace_percentile(exact, 50, weight) AS median, armtrace_percentile(exact, 90, weight) AS p90,
           armtrace_percentile(exact, 99, weight) AS p99, sum(iif(latency_saturated, samples, 0)) AS saturated
    FROM histogram
    GROUP BY binary, symbol, source_file, source_line
)
SELECT source_file, source_line, symbol, samples, round(100 * cycles / total(cycles) OVER (), 2),
       armtrace_bar(cycles, total(cycles) OVER ()), round(mean, 1), median, round(p90, 1), round(p99, 1), saturated,
       binary, round(issue, 1), round(translation, 1), round(mean - issue - translation, 1)
FROM line
ORDER BY cycles DESC, source_file, source_line
