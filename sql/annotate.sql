-- one function's instructions in address order, with their source, counts and latencies
--
-- Instructions that never ran or were never sampled are listed too. A short name stands for all its overloads.
--
-- function TEXT: a function's name, as the symbol column has it or without its parameters
-- source_dir TEXT: a folder under which to look for the source files first
-- disassembly TEXT: with ELF addresses as branch targets; needs LLVM
-- share REAL: percentage of the function's weight
-- taken_count INTEGER: how often it branched; ETM only
-- source_text TEXT: that line, as the file has it now
-- field TEXT: the types and fields that it was seen to access; SPE only
-- Required: function
-- Parameters: trace, since_ns, until_ns, only_pid, source, @filters, source_dir
-- Columns: symbol_offset, disassembly, source_line, weight, share, bar, mean_latency, taken_count, unit
-- Columns: source_file, binary, elf_address, source_text, l1d_misses, llc_misses, tlb_misses, mispredicts, symbol, field
WITH seen AS MATERIALIZED (
    SELECT * FROM temp.armtrace_hot_instruction(:trace)
    WHERE function = :function AND source = :source AND @filters(hot_instruction)
), body AS (
    SELECT unit, min(mapping_id) AS mapping_id, pc - symbol_offset AS start
    FROM seen
    GROUP BY unit, binary, elf_address - symbol_offset
), touched AS MATERIALIZED (
    SELECT binary, elf_address, group_concat(DISTINCT data_type || ifnull('.' || data_field, '')) AS field
    FROM temp.armtrace_spe_summary(:trace)
    WHERE :source = 'spe' AND symbol IN (SELECT symbol FROM seen) AND data_type IS NOT NULL AND @filters(spe_summary)
    GROUP BY binary, elf_address
), listing AS (
    SELECT unit, binary, elf_address, symbol, symbol_offset, source_file, source_line, mapping_id, pc,
           weight, total_latency, taken_count, samples, l1d_misses, llc_misses, tlb_misses, mispredicts
    FROM seen
    UNION ALL
    SELECT b.unit, i.binary, i.elf_address, i.symbol, i.symbol_offset, i.source_file, i.source_line, i.mapping_id, i.pc,
           0, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM body b CROSS JOIN temp.armtrace_mapped_instruction(b.mapping_id, b.start, NULL, :trace) i
), merged AS (
    SELECT unit, binary, elf_address, symbol, symbol_offset, source_file, source_line, min(mapping_id) AS mapping_id, pc,
           sum(weight) AS weight, 1.0 * sum(total_latency) / sum(samples) AS mean_latency,
           sum(taken_count) AS taken_count, sum(l1d_misses) AS l1d_misses, sum(llc_misses) AS llc_misses,
           sum(tlb_misses) AS tlb_misses, sum(mispredicts) AS mispredicts
    FROM listing
    GROUP BY unit, binary, elf_address, symbol_offset
)
SELECT symbol_offset,
       (SELECT disassembly FROM temp.armtrace_mapped_instruction(m.mapping_id, m.pc, 1, :trace)), source_line,
       weight, round(100 * weight / total(weight) OVER whole, 2), armtrace_bar(weight, total(weight) OVER whole),
       round(mean_latency, 1), taken_count, unit, source_file, binary, elf_address,
       armtrace_source_text(source_file, source_line, :source_dir), l1d_misses, llc_misses, tlb_misses, mispredicts, symbol,
       field
FROM merged m LEFT JOIN touched USING (binary, elf_address)
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, binary, elf_address, symbol_offset;
SELECT printf('no function called %Q ran or was sampled in that part of the trace; hot_function lists those that did',
              :function)
