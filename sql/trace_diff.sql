-- how each function's weight changed from one trace to another, largest change first
--
-- Functions are matched by name alone, so addresses, paths and build ids may differ.
--
-- baseline TEXT: the earlier trace: a path, or the name of an opened one
-- before INTEGER: its weight in the baseline
-- after INTEGER: its weight in the trace
-- change INTEGER: after minus before
-- ratio REAL: after over before
-- before_share REAL: percentage of the baseline's weight
-- after_share REAL: percentage of the trace's weight
-- bar TEXT: its part of all change, drawn
-- Required: baseline
-- Parameters: trace, source
-- Columns: symbol, before, after, change, ratio, before_share, after_share, bar, unit
WITH side AS (
    SELECT unit, symbol, weight AS old, 0 AS new
    FROM temp.armtrace_hot_function(:baseline, NULL, NULL, NULL, :source)
    UNION ALL
    SELECT unit, symbol, 0, weight FROM temp.armtrace_hot_function(:trace, NULL, NULL, NULL, :source)
), matched AS (
    SELECT unit, symbol, sum(old) AS old, sum(new) AS new FROM side GROUP BY unit, symbol
)
SELECT symbol, old, new, new - old, round(1.0 * new / old, 2), round(100 * old / total(old) OVER whole, 2),
       round(100 * new / total(new) OVER whole, 2),
       armtrace_bar(abs(new - old), total(abs(new - old)) OVER whole), unit
FROM matched
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, abs(new - old) DESC, symbol
