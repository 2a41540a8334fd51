-- who calls whom, and how often (ETM)
--
-- Filter on callee for a function's callers, and on caller for its callees. A jump to the start of another
-- function is a tail call.
--
-- caller TEXT: the calling function
-- callee TEXT: the function called
-- calls INTEGER: how often, tail calls included
-- tail_calls INTEGER: how many of them were jumps
-- share REAL: percentage of all calls
-- caller_binary TEXT: the caller's binary
-- callee_binary TEXT: the callee's binary
-- Parameters: trace, since_ns, until_ns, only_pid
-- Columns: caller, callee, calls, tail_calls, share, bar, caller_binary, callee_binary
SELECT from_symbol, to_symbol, sum(count), sum(iif(kind = 'call', 0, count)),
       round(100 * sum(count) / total(sum(count)) OVER (), 2), armtrace_bar(sum(count), total(sum(count)) OVER ()),
       from_binary, to_binary
FROM temp.armtrace_etm_edge(:trace, :since_ns, :until_ns)
WHERE (kind = 'call' OR kind IN ('jump', 'conditional') AND to_symbol_offset = 0
                        AND from_pc - from_symbol_offset IS NOT to_pc)
  AND (:only_pid IS NULL OR pid = :only_pid)
GROUP BY from_binary, from_symbol, to_binary, to_symbol
ORDER BY sum(count) DESC, from_symbol, to_symbol
