-- the functions that cost most, callees included (ETM, or samples with call chains)
--
-- A function that is on a stack several times counts once. Code without a symbol makes one row per binary.
--
-- source TEXT: etm or samples; if left out, the first of these that the trace holds
-- only_binary TEXT: count only stacks that end in this binary
-- inclusive INTEGER: the weight of all stacks that have it
-- self INTEGER: the weight of those that end in it
-- share REAL: inclusive, as a percentage of all weight in that unit
-- self_share REAL: self, likewise
-- Parameters: trace, @filters, source
-- Columns: symbol, inclusive, self, unit, share, bar, self_share, binary
WITH function AS (
    SELECT unit, binary, symbol, sum(iif(recursive, 0, inclusive)) AS inclusive, sum(self) AS self
    FROM temp.armtrace_call_tree(:trace)
    WHERE source = iif(:source = 'etm', 'etm', 'samples') AND @filters(call_tree)
    GROUP BY unit, binary, symbol
)
SELECT symbol, inclusive, self, unit, round(100 * inclusive / total(self) OVER whole, 2),
       armtrace_bar(inclusive, total(self) OVER whole), round(100 * self / total(self) OVER whole, 2), binary
FROM function
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, inclusive DESC, self, binary, symbol
