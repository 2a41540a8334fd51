-- the source lines that ran or were sampled most
--
-- Code without line information makes one row per function.
--
-- Parameters: trace, since_ns, until_ns, only_pid, source, @filters
-- Columns: source_file, source_line, symbol, weight, unit, share, bar, mean_latency, binary
WITH line AS (
    SELECT binary, symbol, source_file, source_line, sum(count) AS weight, 'instructions' AS unit, NULL AS mean_latency
    FROM temp.armtrace_etm_hotspot(:trace)
    WHERE :source = 'etm' AND @filters(etm_hotspot)
    GROUP BY binary, symbol, source_file, source_line
    UNION ALL
    SELECT binary, symbol, source_file, source_line, sum(@spe_weight), @spe_unit, sum(@spe_latency) / total(@spe_weight)
    FROM temp.armtrace_spe_summary(:trace)
    WHERE :source = 'spe' AND @filters(spe_summary)
    GROUP BY binary, symbol, source_file, source_line
    UNION ALL
    SELECT binary, symbol, source_file, source_line, sum(period), event, NULL
    FROM temp.armtrace_sample_summary(:trace)
    WHERE :source = 'samples' AND @filters(sample_summary)
    GROUP BY event, binary, symbol, source_file, source_line
)
SELECT source_file, source_line, symbol, weight, unit, round(100 * weight / total(weight) OVER whole, 2),
       armtrace_bar(weight, total(weight) OVER whole), round(mean_latency, 1), binary
FROM line
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, weight DESC, source_file, source_line, symbol
