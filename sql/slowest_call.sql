-- the longest single calls (ETM)
--
-- Only calls whose entry and return are both in the trace count. Without timestamps, the order is by instructions.
--
-- function TEXT: only calls of this function
-- top INTEGER: how many rows; 100 if left out
-- duration_ns INTEGER: elapsed time, including any spent off the CPU
-- instructions INTEGER: executed in it and its callees
-- cycles INTEGER: counted in it and its callees
-- id INTEGER: its id in etm_call
-- end_id INTEGER: the id with which it ended
-- Parameters: trace, function, top, @filters, -only_event
-- Columns: symbol, duration_ns, instructions, cycles, time_ns, pid, tid, id, end_id, binary
SELECT symbol, duration_ns, instructions, cycles, time_ns, pid, tid, id, end_id, binary
FROM temp.armtrace_etm_call(:trace)
WHERE complete = 1 AND (:function IS NULL OR symbol = :function) AND @filters(etm_call)
ORDER BY duration_ns DESC, instructions DESC
LIMIT coalesce(:top, 100)
