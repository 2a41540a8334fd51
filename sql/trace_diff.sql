-- how each function's weight changed from one trace to another, largest change first
--
-- Functions are matched by name alone, so addresses, paths and build ids may differ. SPE traces that were sampled at
-- different periods are compared by the operations that their samples stand for.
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
-- Parameters: trace, source, @filters, -since_ns, -until_ns, -only_pid, -only_tid
-- Columns: symbol, before, after, change, ratio, before_share, after_share, bar, unit
WITH side AS MATERIALIZED (
    SELECT 0 AS is_new, unit, symbol, weight, operations
    FROM temp.armtrace_hot_function(:baseline) WHERE source = :source AND @filters(hot_function)
    UNION ALL
    SELECT 1, unit, symbol, weight, operations
    FROM temp.armtrace_hot_function(:trace) WHERE source = :source AND @filters(hot_function)
), scale AS (
    SELECT count(operations) = count(*) AND min(operations / weight) <> max(operations / weight) AS periods_differ FROM side
), weighed AS (
    SELECT is_new, symbol, iif(periods_differ, 'operations', unit) AS unit, iif(periods_differ, operations, weight) AS weight
    FROM scale CROSS JOIN side
), matched AS (
    SELECT unit, symbol, sum(iif(is_new, 0, weight)) AS old, sum(iif(is_new, weight, 0)) AS new
    FROM weighed
    GROUP BY unit, symbol
)
SELECT symbol, old, new, new - old, round(1.0 * new / old, 2), round(100 * old / total(old) OVER whole, 2),
       round(100 * new / total(new) OVER whole, 2),
       armtrace_bar(abs(new - old), total(abs(new - old)) OVER whole), unit
FROM matched
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, abs(new - old) DESC, symbol
