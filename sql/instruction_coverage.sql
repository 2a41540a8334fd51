-- every instruction of every function, with how often it ran (ETM)
--
-- It covers the AArch64 binaries of which anything ran, and needs their symbols.
--
-- conditional INTEGER: 1 for a conditional branch
-- Parameters: trace, since_ns, until_ns, only_pid, only_binary
-- Columns: symbol, symbol_offset, source_file, source_line, count, conditional, taken_count, binary, elf_address
WITH build AS MATERIALIZED (
    SELECT id AS mapping_id, coalesce(build_id, binary) AS build
    FROM temp.armtrace_mapping(:trace)
    WHERE :only_binary IS NULL OR :only_binary IN (binary, build_id)
       OR substr(binary, -1 - length(:only_binary)) = '/' || :only_binary
), ran AS MATERIALIZED (
    SELECT build, binary, elf_address, mapping_id, pc, weight, taken_count
    FROM temp.armtrace_hot_instruction(:trace, :since_ns, :until_ns, :only_pid, 'etm')
    CROSS JOIN build USING (mapping_id)
), loaded AS MATERIALIZED (
    SELECT build, binary, min(mapping_id) AS mapping_id, pc - elf_address AS bias FROM ran GROUP BY build
), body AS MATERIALIZED (
    SELECT DISTINCT l.build, l.mapping_id, s.elf_address + l.bias AS start
    FROM loaded l
    CROSS JOIN temp.armtrace_symbol(:trace) s ON s.binary = l.binary AND coalesce(s.build_id, s.binary) = l.build
    WHERE s.type = 'function' AND s.alias = 0
)
SELECT i.symbol, i.symbol_offset, i.source_file, i.source_line, coalesce(r.weight, 0), i.conditional,
       coalesce(r.taken_count, 0), i.binary, i.elf_address
FROM body b
CROSS JOIN temp.armtrace_mapped_instruction(b.mapping_id, b.start, NULL, :trace) i
LEFT JOIN ran r ON r.build = b.build AND r.elf_address = i.elf_address
