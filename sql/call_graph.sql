-- who calls whom (ETM, or samples with call chains)
--
-- Filter on callee for a function's callers, and on caller for its callees. In ETM trace, a jump to the start of
-- another function is a tail call. Samples cannot count calls, so they give the weight of the chains with that call.
--
-- source TEXT: etm or samples; if left out, the first of these that the trace holds
-- only_binary TEXT: count only calls from this binary or, for samples, chains that end in it
-- caller TEXT: the calling function
-- callee TEXT: the function called
-- calls INTEGER: how often, tail calls included; ETM only
-- tail_calls INTEGER: how many of them were jumps
-- caller_binary TEXT: the caller's binary
-- callee_binary TEXT: the callee's binary
-- unit TEXT: calls for ETM, else the sampled event's name
-- Parameters: trace, since_ns, until_ns, only_pid, @filters, source
-- Columns: caller, callee, calls, tail_calls, share, bar, caller_binary, callee_binary, weight, unit
WITH traced AS (
    SELECT from_symbol AS caller, to_symbol AS callee, sum(count) AS calls,
           sum(iif(kind = 'call', 0, count)) AS tail_calls, from_binary AS caller_binary, to_binary AS callee_binary,
           sum(count) AS weight, 'calls' AS unit, total(sum(count)) OVER () AS whole
    FROM temp.armtrace_etm_edge(:trace)
    WHERE :source = 'etm' AND @filters(etm_edge)
      AND (kind = 'call' OR kind IN ('jump', 'conditional') AND to_symbol_offset = 0
                            AND from_pc - from_symbol_offset IS NOT to_pc)
    GROUP BY from_binary, from_symbol, to_binary, to_symbol
), sampled AS (
    SELECT caller, symbol, NULL, NULL, caller_binary, binary, sum(iif(repeated_call, 0, inclusive)), unit,
           total(sum(self)) OVER (PARTITION BY unit)
    FROM temp.armtrace_call_tree(:trace)
    WHERE :source <> 'etm' AND source = 'samples' AND @filters(call_tree)
    GROUP BY unit, caller_binary, caller, binary, symbol
)
SELECT caller, callee, calls, tail_calls, round(100 * weight / whole, 2), armtrace_bar(weight, whole),
       caller_binary, callee_binary, weight, unit
FROM (SELECT * FROM traced UNION ALL SELECT * FROM sampled WHERE caller IS NOT NULL)
ORDER BY unit, weight DESC, caller, callee;
SELECT 'call_graph needs call chains, and these samples have none; record with -g'
WHERE :source <> 'etm' AND (SELECT max(depth) FROM temp.armtrace_call_tree(:trace) WHERE source = 'samples') = 0
