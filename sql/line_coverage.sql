-- every source line that has code, with how often it ran (ETM)
--
-- Within a function, a line ran as often as its most executed instruction. Functions that share it are added up.
--
-- count INTEGER: how often it ran; NULL instead of 0 if trace was lost
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary, @filters, -only_event
-- Columns: source_file, source_line, count
WITH copy AS (
    SELECT source_file, source_line, max(count) AS count
    FROM temp.armtrace_instruction_coverage(:trace)
    WHERE source_line IS NOT NULL AND listed AND @filters(instruction_coverage)
    GROUP BY source_file, source_line, binary, elf_address - symbol_offset
)
SELECT source_file, source_line, sum(count) FROM copy GROUP BY 1, 2 ORDER BY 1, 2;
SELECT 'no code with symbols and line information ran; see status and debug_file in the binary table'
