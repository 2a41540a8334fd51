-- the functions that ran or were sampled most, callees not included
--
-- SPE operations count whether or not they retired. Code without a symbol makes one row per binary.
--
-- operations INTEGER: how many the samples stand for; SPE only
-- Parameters: trace, since_ns, until_ns, only_pid, source, @filters
-- Columns: symbol, weight, unit, share, bar, binary, operations
WITH place AS (
    SELECT symbol, sum(instructions) AS weight, 'instructions' AS unit, binary, NULL AS operations
    FROM temp.armtrace_etm_summary(:trace)
    WHERE :source = 'etm' AND @filters(etm_summary)
    GROUP BY binary, symbol
    UNION ALL
    SELECT symbol, sum(@spe_weight), @spe_unit, binary, sum(operations)
    FROM temp.armtrace_spe_summary(:trace)
    WHERE :source = 'spe' AND @filters(spe_summary)
    GROUP BY binary, symbol
    UNION ALL
    SELECT symbol, sum(period), event, binary, NULL
    FROM temp.armtrace_sample_summary(:trace)
    WHERE :source = 'samples' AND @filters(sample_summary)
    GROUP BY event, binary, symbol
)
SELECT symbol, weight, unit, round(100 * weight / total(weight) OVER whole, 2),
       armtrace_bar(weight, total(weight) OVER whole), binary, operations
FROM place
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, weight DESC, binary, symbol
