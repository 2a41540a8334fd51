-- load latency by where the data was found (SPE)
--
-- Loads count whether or not they retired. A core whose data sources are not known is judged by its events.
--
-- level TEXT: a data_source; failing that l1d, beyond_l1d or beyond_llc, from the miss events
-- share REAL: percentage of the latency of all loads
-- Parameters: trace, @filters, -only_event
-- Columns: level, samples, share, bar, mean_latency, median_latency, p90_latency, p99_latency, saturated
WITH histogram AS (
    SELECT coalesce(data_source, CASE WHEN llc_miss THEN 'beyond_llc' WHEN l1d_refill THEN 'beyond_l1d'
                                      WHEN l1d_access THEN 'l1d' END) AS level,
           samples, @spe_weight AS weight, @spe_latency AS cycles, latency_saturated * samples AS saturated,
           iif(latency_saturated, NULL, latency) AS exact
    FROM temp.armtrace_spe_summary(:trace)
    WHERE operation = 'load' AND @filters(spe_summary)
)
SELECT level, sum(samples), round(100 * total(cycles) / total(total(cycles)) OVER (), 2),
       armtrace_bar(total(cycles), total(total(cycles)) OVER ()),
       round(total(exact * weight) / sum(weight) FILTER (WHERE exact IS NOT NULL), 1),
       armtrace_percentile(exact, 50, weight), round(armtrace_percentile(exact, 90, weight), 1),
       round(armtrace_percentile(exact, 99, weight), 1), sum(saturated)
FROM histogram
GROUP BY level
ORDER BY total(cycles) DESC, level
