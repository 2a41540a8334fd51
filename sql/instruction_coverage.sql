-- every instruction of every function, with how often it ran (ETM)
--
-- It covers the AArch64 binaries of which anything ran, and needs their symbols.
--
-- conditional INTEGER: 1 for a conditional branch
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary
-- Columns: symbol, symbol_offset, source_file, source_line, count, conditional, taken_count, binary, elf_address
WITH ran AS MATERIALIZED (
    SELECT coalesce(i.build_id, h.binary) AS build, h.binary, h.elf_address, h.mapping_id, h.pc, weight, taken_count
    FROM temp.armtrace_hot_instruction(:trace, :since_ns, :until_ns, :only_pid, 'etm') h
    CROSS JOIN temp.armtrace_mapped_instruction(h.mapping_id, h.pc, 1, :trace) i
    WHERE :only_binary IS NULL OR :only_binary IN (h.binary, +i.build_id)
       OR substr(h.binary, -1 - length(:only_binary)) = '/' || :only_binary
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
           0 AS weight, 0 AS taken_count
    FROM body b CROSS JOIN temp.armtrace_mapped_instruction(b.mapping_id, b.start, NULL, :trace) i
    UNION ALL
    SELECT build, elf_address, NULL, NULL, NULL, NULL, NULL, NULL, weight, taken_count FROM ran
)
-- With max(), the bare columns come from the listed instruction.
SELECT symbol, symbol_offset, source_file, source_line, sum(weight), max(conditional), sum(taken_count),
       binary, elf_address
FROM evidence
GROUP BY build, elf_address
HAVING max(conditional) IS NOT NULL
