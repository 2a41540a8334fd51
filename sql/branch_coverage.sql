-- every conditional branch, with how often it went each way (ETM)
--
-- not_taken_count INTEGER: how often it fell through
-- outcomes INTEGER: how many of its two ways it went
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary
-- Columns: source_file, source_line, symbol, symbol_offset, taken_count, not_taken_count, outcomes, binary, elf_address
SELECT source_file, source_line, symbol, symbol_offset, taken_count, count - taken_count,
       (taken_count > 0) + (count > taken_count), binary, elf_address
FROM temp.armtrace_instruction_coverage(:trace, :since_ns, :until_ns, :only_pid, :only_binary)
WHERE conditional = 1
ORDER BY source_file, source_line, binary, elf_address
