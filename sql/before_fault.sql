-- the branches that led to the trace's last fault, oldest first (ETM)
--
-- A page fault that the kernel resolves looks the same as a fatal one, hence the last. The branches are those of
-- the thread that faulted, on the CPU where it did.
--
-- depth INTEGER: how many rows; 16 if left out
-- only_tid INTEGER: look for the fault only in this thread
-- step INTEGER: 0 for the fault, -1 for the branch before it, and so on
-- kind TEXT: as in etm_branch
-- exception TEXT: as in etm_branch
-- target TEXT: the function that it reached
-- id INTEGER: its id in etm_branch
-- pc INTEGER: the address that it left
-- target_pc INTEGER: the address that it reached
-- reason TEXT: why there is a gap, as in etm_branch
-- Parameters: trace, depth, only_tid, @filters, -only_event
-- Columns: step, kind, exception, symbol, symbol_offset, source_file, source_line, target, tid, time_ns, id, binary
-- Columns: pc, target_pc, reason
WITH fault AS MATERIALIZED (
    SELECT id, stream, tid FROM temp.armtrace_etm_branch(:trace)
    WHERE exception IN ('data_fault', 'instruction_fault', 'alignment', 'trap', 'system_error', 'hard_fault',
                        'memory_fault', 'bus_fault', 'usage_fault', 'secure_fault')
      AND @filters(etm_branch)
    ORDER BY time_ns DESC, id DESC
    LIMIT 1
), reach AS MATERIALIZED (
    -- The whole stream is read only if the stretch just before the fault has too few branches.
    SELECT f.*, iif((SELECT count(*) FROM temp.armtrace_etm_branch(:trace) b
                     WHERE b.id BETWEEN f.id - 65536 AND f.id AND b.stream = f.stream AND b.tid IS f.tid)
                    >= coalesce(:depth, 16), f.id - 65536, 0) AS first_id
    FROM fault f
), recent AS (
    SELECT b.id FROM reach r
    CROSS JOIN temp.armtrace_etm_branch(:trace) b
        ON b.id BETWEEN r.first_id AND r.id AND b.stream = r.stream AND b.tid IS r.tid
    ORDER BY b.id DESC
    LIMIT coalesce(:depth, 16)
)
SELECT 1 - row_number() OVER (ORDER BY b.id DESC), kind, exception, from_symbol, from_symbol_offset,
       from_source_file, from_source_line, to_symbol, tid, time_ns, b.id, from_binary, from_pc, to_pc, reason
FROM recent r CROSS JOIN temp.armtrace_etm_branch(:trace) b ON b.id = r.id
ORDER BY b.id
