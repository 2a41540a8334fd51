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
WITH executed AS (
    SELECT symbol, symbol_offset, count AS weight, 'instructions' AS unit, NULL AS total_latency, taken_count,
           source_file, source_line, binary, elf_address, mapping_id, pc,
           NULL AS samples, NULL AS l1d_misses, NULL AS llc_misses, NULL AS tlb_misses, NULL AS mispredicts
    FROM temp.armtrace_etm_hotspot(:trace)
    WHERE :source = 'etm' AND @filters(etm_hotspot)
      AND (:function IS NULL OR instr(symbol, :function) AND :function IN (+symbol, armtrace_short_name(symbol)))
), profiled AS (
    SELECT symbol, symbol_offset, sum(@spe_weight), @spe_unit, sum(total_latency), NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc,
           sum(samples), sum(l1d_refill), sum(llc_miss), sum(tlb_walk), sum(mispredicted)
    FROM temp.armtrace_spe_hotspot(:trace)
    WHERE :source = 'spe' AND @filters(spe_hotspot)
      AND (:function IS NULL OR instr(symbol, :function) AND :function IN (+symbol, armtrace_short_name(symbol)))
    GROUP BY binary, coalesce(elf_address, pc), symbol
), sampled AS (
    SELECT symbol, symbol_offset, sum(period), event, NULL, NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc, NULL, NULL, NULL, NULL, NULL
    FROM temp.armtrace_sample_summary(:trace)
    WHERE :source = 'samples' AND @filters(sample_summary)
      AND (:function IS NULL OR instr(symbol, :function) AND :function IN (+symbol, armtrace_short_name(symbol)))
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
