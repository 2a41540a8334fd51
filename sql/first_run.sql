-- functions in the order in which they first ran, for a linker's symbol ordering file (ETM)
--
-- A function has run once a branch reaches its start, or the trace resumes in it. Without timestamps, the order
-- holds only within a stream.
--
-- position INTEGER: 1 for the first
-- mangled_name TEXT: as the binary has it
-- Parameters: trace, @filters, -only_binary, -only_event
-- Columns: position, symbol, mangled_name, time_ns, binary
WITH arrival AS (
    SELECT to_binary AS binary, to_symbol AS symbol, time_ns, id
    FROM temp.armtrace_etm_branch(:trace) WHERE to_symbol_offset = 0 AND @filters(etm_branch)
    UNION ALL
    SELECT to_binary, to_symbol, time_ns, id
    FROM temp.armtrace_etm_branch(:trace) WHERE kind = 'gap' AND to_symbol IS NOT NULL AND @filters(etm_branch)
), earliest AS MATERIALIZED (
    -- Rows within one timestamp tie; the first of them supplies the bare columns.
    SELECT binary, symbol, min(coalesce(time_ns, id)) AS moment, time_ns, id FROM arrival GROUP BY binary, symbol
), mangled AS MATERIALIZED (
    SELECT binary, name AS symbol, min(mangled_name) AS mangled_name
    FROM temp.armtrace_symbol(:trace) WHERE alias = 0 GROUP BY binary, name
)
SELECT row_number() OVER (ORDER BY moment, id), symbol, mangled_name, time_ns, binary
FROM earliest LEFT JOIN mangled USING (binary, symbol)
ORDER BY moment, id;
SELECT 'this report needs function names, and none of the code that ran has any; see the binary table'
WHERE NOT EXISTS (SELECT 1 FROM temp.armtrace_etm_block(:trace) WHERE symbol IS NOT NULL)
