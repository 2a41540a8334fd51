-- the instructions that ran or were sampled most
--
-- Processes that run one binary are added up. SPE operations count whether or not they retired.
--
-- mapping_id INTEGER: one of the mappings in which it ran
-- pc INTEGER: its run-time address there
-- taken_count INTEGER: how often it branched; ETM only
-- Parameters: trace, since_ns, until_ns, only_pid, source
-- Columns: symbol, symbol_offset, weight, unit, share, bar, total_latency, taken_count
-- Columns: source_file, source_line, binary, elf_address, mapping_id, pc
WITH block AS (
    -- With min(), the bare columns come from the same row as the mapping.
    SELECT min(mapping_id) AS mapping_id, pc, last_pc, instructions,
           sum(count) AS count, sum(taken_count) AS taken_count
    FROM temp.armtrace_etm_block(:trace, :since_ns, :until_ns)
    WHERE :source = 'etm' AND (:only_pid IS NULL OR pid = :only_pid)
    GROUP BY file, binary, elf_address, symbol, instructions
), executed AS (
    SELECT i.symbol, i.symbol_offset, sum(b.count) AS weight, 'instructions' AS unit, NULL AS total_latency,
           sum(iif(i.pc = b.last_pc, b.taken_count, 0)) AS taken_count,
           i.source_file, i.source_line, i.binary, i.elf_address, min(i.mapping_id) AS mapping_id, i.pc
    FROM block b
    -- A block whose instructions are not all four bytes is Thumb code, which an odd address asks for.
    CROSS JOIN temp.armtrace_mapped_instruction(
        b.mapping_id, b.pc | (b.last_pc - b.pc <> 4 * (b.instructions - 1)), b.instructions, :trace) i
    GROUP BY coalesce(i.build_id, i.binary), coalesce(i.elf_address, i.pc)
), profiled AS (
    SELECT symbol, symbol_offset, sum(samples), 'samples', sum(total_latency), NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc
    FROM temp.armtrace_spe_hotspot(:trace, :since_ns, :until_ns)
    WHERE :source = 'spe' AND (:only_pid IS NULL OR pid = :only_pid)
    GROUP BY binary, coalesce(elf_address, pc), symbol
), sampled AS (
    SELECT symbol, symbol_offset, sum(coalesce(period, 1)), event, NULL, NULL,
           source_file, source_line, binary, elf_address, min(mapping_id), pc
    FROM temp.armtrace_sample(:trace)
    WHERE :source = 'samples' AND (:only_pid IS NULL OR pid = :only_pid)
      AND (:since_ns IS NULL OR time_ns >= :since_ns) AND (:until_ns IS NULL OR time_ns < :until_ns)
    GROUP BY event, binary, coalesce(elf_address, pc), symbol
), place AS MATERIALIZED (
    SELECT * FROM executed UNION ALL SELECT * FROM profiled UNION ALL SELECT * FROM sampled
), whole AS (
    SELECT unit AS whole_unit, total(weight) AS whole FROM place GROUP BY unit
)
SELECT symbol, symbol_offset, weight, unit, round(100 * weight / whole, 2), armtrace_bar(weight, whole),
       total_latency, taken_count, source_file, source_line, binary, elf_address, mapping_id, pc
FROM place JOIN whole ON unit IS whole_unit
ORDER BY unit, weight DESC, binary, elf_address
