-- the instructions that ran or were sampled most
--
-- Processes that run one binary are added up. SPE operations count whether or not they retired.
--
-- function TEXT: only this function's instructions, by its whole or its short name
-- mapping_id INTEGER: one of the mappings in which it ran
-- pc INTEGER: its run-time address there
-- taken_count INTEGER: how often it branched; ETM only
-- Parameters: trace, since_ns, until_ns, only_pid, source, @filters, function
-- Columns: symbol, symbol_offset, weight, unit, share, bar, total_latency, taken_count
-- Columns: source_file, source_line, binary, elf_address, mapping_id, pc
-- Columns: samples, l1d_misses, llc_misses, tlb_misses, mispredicts
WITH block AS (
    -- With min(), the bare columns come from the same row as the mapping.
    SELECT min(mapping_id) AS mapping_id, pc, last_pc, instructions, symbol,
           sum(count) AS count, sum(taken_count) AS taken_count
    FROM temp.armtrace_etm_block(:trace)
    WHERE :source = 'etm' AND @filters(etm_block)
    GROUP BY file, binary, elf_address, symbol, instructions
), executed AS (
    SELECT i.symbol, i.symbol_offset, sum(b.count) AS weight, 'instructions' AS unit, NULL AS total_latency,
           sum(iif(i.pc = b.last_pc, b.taken_count, 0)) AS taken_count,
           i.source_file, i.source_line, i.binary, i.elf_address, min(i.mapping_id) AS mapping_id, i.pc,
           NULL AS samples, NULL AS l1d_misses, NULL AS llc_misses, NULL AS tlb_misses, NULL AS mispredicts
    FROM block b
    -- A block whose instructions are not all four bytes is Thumb code, which an odd address asks for.
    CROSS JOIN temp.armtrace_mapped_instruction(
        b.mapping_id, b.pc | (b.last_pc - b.pc <> 4 * (b.instructions - 1)), b.instructions, :trace) i
    WHERE :function IS NULL OR :function IN (i.symbol, armtrace_short_name(i.symbol))
    GROUP BY coalesce(i.build_id, i.binary), coalesce(i.elf_address, i.pc)
), profiled AS (
    SELECT symbol, symbol_offset, sum(@spe_weight), @spe_unit, sum(total_latency), NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc,
           sum(samples), sum(l1d_refill), sum(llc_miss), sum(tlb_walk), sum(mispredicted)
    FROM temp.armtrace_spe_hotspot(:trace)
    WHERE :source = 'spe' AND @filters(spe_hotspot)
      AND (:function IS NULL OR :function IN (+symbol, armtrace_short_name(symbol)))
    GROUP BY binary, coalesce(elf_address, pc), symbol
), sampled AS (
    SELECT symbol, symbol_offset, sum(period), event, NULL, NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc, NULL, NULL, NULL, NULL, NULL
    FROM temp.armtrace_sample_summary(:trace)
    WHERE :source = 'samples' AND @filters(sample_summary)
      AND (:function IS NULL OR :function IN (+symbol, armtrace_short_name(symbol)))
    GROUP BY event, binary, coalesce(elf_address, pc), symbol
), place AS MATERIALIZED (
    SELECT * FROM executed UNION ALL SELECT * FROM profiled UNION ALL SELECT * FROM sampled
), whole AS (
    SELECT unit AS whole_unit, total(weight) AS whole FROM place GROUP BY unit
)
SELECT symbol, symbol_offset, weight, unit, round(100 * weight / whole, 2), armtrace_bar(weight, whole),
       total_latency, taken_count, source_file, source_line, binary, elf_address, mapping_id, pc,
       samples, l1d_misses, llc_misses, tlb_misses, mispredicts
FROM place JOIN whole ON unit IS whole_unit
ORDER BY unit, weight DESC, binary, elf_address
