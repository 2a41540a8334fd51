-- every source line that has code, with how often it ran (ETM)
--
-- Within a function, a line ran as often as its most executed instruction. Functions that share it are added up.
--
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary
-- Columns: source_file, source_line, count
WITH copy AS (
    SELECT source_file, source_line, max(count) AS count
    FROM temp.armtrace_instruction_coverage(:trace, :since_ns, :until_ns, :only_pid, :only_binary)
    WHERE source_line IS NOT NULL
    GROUP BY source_file, source_line, binary, elf_address - symbol_offset
)
SELECT source_file, source_line, sum(count) FROM copy GROUP BY 1, 2 ORDER BY 1, 2
