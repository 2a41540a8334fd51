-- every conditional branch, with how often it went each way (ETM)
--
-- taken_count INTEGER: how often it branched; NULL instead of 0 if trace was lost
-- not_taken_count INTEGER: how often it fell through; likewise
-- outcomes INTEGER: how many of its two ways the trace shows
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary, @filters, -only_event
-- Columns: source_file, source_line, symbol, symbol_offset, taken_count, not_taken_count, outcomes, binary, elf_address
SELECT source_file, source_line, symbol, symbol_offset, taken_count,
       nullif(count - coalesce(taken_count, 0), iif(partial, 0, NULL)),
       (coalesce(taken_count, 0) > 0) + (coalesce(count, 0) > coalesce(taken_count, 0)), binary, elf_address
FROM temp.armtrace_instruction_coverage(:trace)
WHERE conditional = 1 AND @filters(instruction_coverage)
ORDER BY source_file, source_line, binary, elf_address;
SELECT 'branch_coverage needs AArch64 code, and none ran; etm_block counts the branches of other code'
WHERE NOT EXISTS (SELECT 1 FROM temp.armtrace_etm_range(:trace) WHERE isa = 'a64')
