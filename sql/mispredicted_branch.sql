-- the branches that are mispredicted most (SPE, or branch stacks)
--
-- source TEXT: spe or samples; needed only for branch stacks that were recorded beside a trace
-- samples INTEGER: retired SPE records, or entries of branch stacks, which hold only taken branches
-- mispredicted INTEGER: how many of them were
-- rate REAL: that, as a percentage
-- share REAL: percentage of all mispredictions
-- Parameters: trace, source, @filters
-- Columns: source_file, source_line, symbol, symbol_offset, samples, mispredicted, rate, share, bar, binary, elf_address
WITH branch AS (
    SELECT source_file, source_line, symbol, symbol_offset, sum(samples) AS samples,
           sum(mispredicted * samples) AS missed, total(@spe_weight) AS weight,
           total(mispredicted * @spe_weight) AS missed_weight, binary, elf_address
    FROM temp.armtrace_spe_summary(:trace)
    WHERE :source <> 'samples' AND operation = 'branch' AND retired IS NOT 0 AND @filters(spe_summary)
    GROUP BY binary, coalesce(elf_address, pc), symbol
    UNION ALL
    SELECT from_source_file, from_source_line, from_symbol, from_symbol_offset, count(*), sum(mispredicted),
           count(*), total(mispredicted), from_binary, from_elf_address
    FROM temp.armtrace_sample_branch(:trace)
    WHERE :source = 'samples' AND from_pc IS NOT NULL AND is_open_call = 0 AND @filters(sample_branch)
    GROUP BY from_binary, coalesce(from_elf_address, from_pc), from_symbol
)
SELECT source_file, source_line, symbol, symbol_offset, samples, missed, round(100 * missed_weight / weight, 1),
       round(100 * missed_weight / total(missed_weight) OVER (), 2),
       armtrace_bar(missed_weight, total(missed_weight) OVER ()), binary, elf_address
FROM branch
WHERE missed > 0
ORDER BY missed_weight DESC, binary, elf_address;
SELECT 'this SPE trace has no branches; record without load_filter and store_filter, or with branch_filter=1'
WHERE :source <> 'samples' AND NOT EXISTS (SELECT 1 FROM temp.armtrace_spe_record(:trace) WHERE operation = 'branch')
UNION ALL
SELECT 'these samples have no branch stacks with predictions; record with -j any on a core that has them'
WHERE :source = 'samples'
  AND NOT EXISTS (SELECT 1 FROM temp.armtrace_sample_branch(:trace) WHERE mispredicted >= 0 AND is_open_call = 0)
