-- one function's instructions in address order, with their counts and latencies
--
-- Instructions that never ran or were never sampled are listed too, for AArch64 binaries.
--
-- disassembly TEXT: with ELF addresses as branch targets; needs LLVM
-- share REAL: percentage of the function's weight
-- taken_count INTEGER: how often it branched; ETM only
-- Required: function
-- Parameters: trace, since_ns, until_ns, only_pid, source
-- Columns: symbol_offset, disassembly, source_line, weight, share, bar, mean_latency, taken_count, unit
-- Columns: source_file, binary, elf_address
WITH seen AS MATERIALIZED (
    SELECT * FROM temp.armtrace_hot_instruction(:trace, :since_ns, :until_ns, :only_pid, :source)
    WHERE symbol = :function
), body AS (
    SELECT unit, min(mapping_id) AS mapping_id, pc - symbol_offset AS start
    FROM seen
    GROUP BY unit, binary, elf_address - symbol_offset
), listing AS (
    SELECT unit, binary, elf_address, symbol_offset, source_file, source_line, mapping_id, pc,
           weight, total_latency, taken_count
    FROM seen
    UNION ALL
    SELECT b.unit, i.binary, i.elf_address, i.symbol_offset, i.source_file, i.source_line, i.mapping_id, i.pc,
           0, NULL, NULL
    FROM body b CROSS JOIN temp.armtrace_mapped_instruction(b.mapping_id, b.start, NULL, :trace) i
), merged AS (
    SELECT unit, binary, elf_address, symbol_offset, source_file, source_line, min(mapping_id) AS mapping_id, pc,
           sum(weight) AS weight, sum(total_latency) AS total_latency, sum(taken_count) AS taken_count
    FROM listing
    GROUP BY unit, binary, elf_address, symbol_offset
)
SELECT symbol_offset,
       (SELECT disassembly FROM temp.armtrace_mapped_instruction(m.mapping_id, m.pc, 1, :trace)), source_line,
       weight, round(100 * weight / total(weight) OVER whole, 2), armtrace_bar(weight, total(weight) OVER whole),
       round(1.0 * total_latency / weight, 1), taken_count, unit, source_file, binary, elf_address
FROM merged m
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, binary, elf_address, symbol_offset
