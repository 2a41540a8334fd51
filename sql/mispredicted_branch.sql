-- the branches that are mispredicted most (SPE, or branch stacks)
--
-- source TEXT: spe or samples; needed only for branch stacks that were recorded beside a trace
-- samples INTEGER: SPE records, retired or not, or entries of branch stacks, which hold only taken branches
-- mispredicted INTEGER: how many of them were
-- rate REAL: that, as a percentage
-- share REAL: percentage of all mispredictions
-- Parameters: trace, source
-- Columns: source_file, source_line, symbol, symbol_offset, samples, mispredicted, rate, share, bar, binary, elf_address
WITH branch AS (
    SELECT source_file, source_line, symbol, symbol_offset, sum(samples) AS samples,
           sum(mispredicted) AS missed, binary, elf_address
    FROM temp.armtrace_spe_hotspot(:trace)
    WHERE :source <> 'samples' AND operation = 'branch'
    GROUP BY binary, coalesce(elf_address, pc), symbol
    UNION ALL
    SELECT from_source_file, from_source_line, from_symbol, from_symbol_offset, count(*), sum(mispredicted),
           from_binary, from_elf_address
    FROM temp.armtrace_sample_branch(:trace)
    WHERE :source = 'samples' AND from_pc IS NOT NULL
    GROUP BY from_binary, from_elf_address, from_symbol
)
SELECT source_file, source_line, symbol, symbol_offset, samples, missed, round(100.0 * missed / samples, 1),
       round(100 * missed / total(missed) OVER (), 2), armtrace_bar(missed, total(missed) OVER ()),
       binary, elf_address
FROM branch
WHERE missed > 0
ORDER BY missed DESC, binary, elf_address
