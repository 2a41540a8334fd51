-- What follows the summary when the shell starts on a terminal.

-- Diagnosis decodes the whole trace, which must not hold up the prompt for long.
WITH size AS (SELECT total(value) > 1e9 AS is_large FROM temp.armtrace_trace_info WHERE key = 'trace_bytes')
SELECT CASE WHEN is_large THEN 'To check this large trace for problems: SELECT * FROM diagnostic;' ELSE coalesce((
    SELECT printf('%s: %s%s%s', severity, message, iif(instr(message, subject), '', ' (' || subject || ')'), char(10) || '  ' || advice)
    FROM temp.armtrace_diagnostic WHERE severity <> 'info'
    ORDER BY severity <> 'error', amount DESC LIMIT 1), 'No problems found.') END
FROM size;

SELECT char(10) || 'Try these, or .tables and .schema NAME:';
WITH held(source) AS (
    SELECT value FROM temp.armtrace_trace_info WHERE key = 'trace'
    UNION ALL SELECT 'samples' FROM temp.armtrace_trace_info WHERE key = 'samples' AND value + 0 > 0
    UNION ALL SELECT 'any'
), hint(source, query) AS (VALUES
    ('spe etm samples', 'armtrace_short_name(symbol), share, bar FROM hot_function LIMIT 10'),
    ('spe', 'level, samples, share, mean_latency FROM memory_level'),
    ('etm', 'caller, callee, calls FROM call_graph LIMIT 10'),
    ('spe', 'symbol, source_line, share, mean_latency FROM load_latency LIMIT 10'),
    ('etm', 'from_symbol, to_symbol, kind FROM etm_branch LIMIT 20'),
    ('samples', 'event, comm, count(*) FROM sample GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 10'),
    ('samples', 'symbol, source_line, share FROM hot_line LIMIT 10'),
    ('any', 'key, value FROM trace_info'),
    ('any', 'pid, tid, comm FROM thread'),
    ('any', 'severity, message FROM diagnostic')
)
SELECT '  SELECT ' || query || ';' FROM hint
WHERE EXISTS (SELECT 1 FROM held WHERE instr(hint.source, held.source)) LIMIT 3;
