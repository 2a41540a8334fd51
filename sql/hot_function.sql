-- the functions that ran or were sampled most, callees not included
--
-- SPE operations count whether or not they retired. Code without a symbol makes one row per binary.
--
-- Parameters: trace, since_ns, until_ns, only_pid, source
-- Columns: symbol, weight, unit, share, bar, binary
WITH place AS (
    SELECT symbol, sum(instructions * count) AS weight, 'instructions' AS unit, binary
    FROM temp.armtrace_etm_block(:trace, :since_ns, :until_ns)
    WHERE :source = 'etm' AND (:only_pid IS NULL OR pid = :only_pid)
    GROUP BY binary, symbol
    UNION ALL
    SELECT symbol, sum(samples), 'samples', binary
    FROM temp.armtrace_spe_hotspot(:trace, :since_ns, :until_ns)
    WHERE :source = 'spe' AND (:only_pid IS NULL OR pid = :only_pid)
    GROUP BY binary, symbol
    UNION ALL
    SELECT symbol, sum(coalesce(period, 1)), event, binary
    FROM temp.armtrace_sample(:trace)
    WHERE :source = 'samples' AND (:only_pid IS NULL OR pid = :only_pid)
      AND (:since_ns IS NULL OR time_ns >= :since_ns) AND (:until_ns IS NULL OR time_ns < :until_ns)
    GROUP BY event, binary, symbol
)
SELECT symbol, weight, unit, round(100 * weight / total(weight) OVER whole, 2),
       armtrace_bar(weight, total(weight) OVER whole), binary
FROM place
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, weight DESC, binary, symbol
