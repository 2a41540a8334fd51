-- every instruction of every function, with how often it ran (ETM)
--
-- It covers the binaries of which anything ran. Where code has no symbols, only the instructions that ran are known.
--
-- count INTEGER: how often it ran; NULL instead of 0 if trace was lost
-- taken_count INTEGER: how often it branched; likewise
-- conditional INTEGER: 1 for a conditional branch
-- listed INTEGER: 1 if all instructions of its function have rows
-- partial INTEGER: 1 if trace was lost, so that counts may be too low
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary, @filters, -only_event
-- Columns: symbol, symbol_offset, source_file, source_line, count, conditional, taken_count, binary, elf_address
-- Columns: listed, partial
WITH loss AS MATERIALIZED (
    -- Any thread's code may have run where trace is missing. These three gaps skip only code that is not covered here.
    SELECT count(*) > 0 AS partial, iif(count(*) > 0, 0, NULL) AS unknown_count
    FROM temp.armtrace_diagnostic(:trace)
    WHERE unit = 'gaps' AND kind NOT IN ('trace_on', 'trace_end', 'no_code')
       OR kind IN ('no_sync', 'trace_id_mismatch', 'aux_truncated', 'aux_collision', 'aux_missing', 'cut_short',
                   'damaged_record', 'missing_file')
), ran AS MATERIALIZED (
    SELECT coalesce(i.build_id, h.binary) AS build, i.conditional, h.*, h.count AS weight
    FROM temp.armtrace_etm_hotspot(:trace) h
    CROSS JOIN temp.armtrace_mapped_instruction(h.mapping_id, h.pc, 1, :trace) i
    WHERE @filters(etm_hotspot h)
), loaded AS MATERIALIZED (
    SELECT build, binary, min(mapping_id) AS mapping_id, pc - elf_address AS bias FROM ran GROUP BY build
), body AS MATERIALIZED (
    SELECT DISTINCT l.build, l.mapping_id, s.elf_address + l.bias AS start
    FROM loaded l
    CROSS JOIN temp.armtrace_symbol(:trace) s ON s.binary = l.binary AND coalesce(s.build_id, s.binary) = l.build
    WHERE s.type = 'function' AND s.alias = 0
), evidence AS (
    -- Sorting the two together, unlike a join, does not depend on SQLite choosing to build an index.
    SELECT b.build, i.elf_address, i.conditional, i.symbol, i.symbol_offset, i.source_file, i.source_line, i.binary,
           0 AS weight, 0 AS taken_count, 1 AS listed
    FROM body b CROSS JOIN temp.armtrace_mapped_instruction(b.mapping_id, b.start, NULL, :trace) i
    UNION ALL
    SELECT build, coalesce(elf_address, pc), conditional, symbol, symbol_offset, source_file, source_line, binary,
           weight, taken_count, 0
    FROM ran
)
-- With max(), the bare columns come from the listed instruction.
SELECT symbol, symbol_offset, source_file, source_line, nullif(sum(weight), unknown_count), conditional,
       nullif(sum(taken_count), unknown_count), binary, elf_address, max(listed), partial
FROM loss CROSS JOIN evidence
GROUP BY build, elf_address
