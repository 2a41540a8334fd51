-- the functions that ran or were sampled in each stretch of time
--
-- bucket_ns INTEGER: the length of a stretch; 10 ms if left out
-- bucket INTEGER: when the stretch starts; NULL for what has no time
-- share REAL: percentage of the stretch's weight in that unit
-- Parameters: trace, bucket_ns, @filters, source
-- Columns: bucket, symbol, weight, unit, share, bar, binary
WITH place AS (
    SELECT bucket, symbol, sum(instructions) AS weight, 'instructions' AS unit, binary
    FROM temp.armtrace_etm_summary(:trace, coalesce(:bucket_ns, 10000000))
    WHERE :source = 'etm' AND @filters(etm_summary)
    GROUP BY bucket, binary, symbol
    UNION ALL
    SELECT bucket, symbol, sum(@spe_weight), @spe_unit, binary
    FROM temp.armtrace_spe_summary(:trace, coalesce(:bucket_ns, 10000000))
    WHERE :source = 'spe' AND @filters(spe_summary)
    GROUP BY bucket, binary, symbol
    UNION ALL
    SELECT bucket, symbol, sum(period), event, binary
    FROM temp.armtrace_sample_summary(:trace, coalesce(:bucket_ns, 10000000))
    WHERE :source = 'samples' AND @filters(sample_summary)
    GROUP BY event, bucket, binary, symbol
)
SELECT bucket, symbol, weight, unit, round(100 * weight / total(weight) OVER stretch, 2),
       armtrace_bar(weight, total(weight) OVER stretch), binary
FROM place
WINDOW stretch AS (PARTITION BY unit, bucket)
ORDER BY unit, bucket, weight DESC, binary, symbol
