-- page table walks by 2 MB region, which one huge page would cover (SPE)
--
-- A huge page helps where latency_share is high and the walks spread over many pages.
--
-- region INTEGER: its first address
-- data_mapping TEXT: the name of a mapping in it
-- data_symbol TEXT: a variable in it
-- walks INTEGER: samples that walked the page tables, retired or not
-- pages INTEGER: distinct 4 KB pages among them
-- share REAL: percentage of all walks
-- translation_latency INTEGER: cycles that they waited for the MMU
-- latency_share REAL: that, as a percentage of the latency of all samples
-- Parameters: trace
-- Columns: pid, region, data_mapping, data_symbol, walks, pages, share, bar, translation_latency, latency_share, file
SELECT pid, data_address & -0x200000 AS region, max(data_mapping), max(data_symbol), count(*),
       count(DISTINCT data_address >> 12), round(100 * count(*) / total(count(*)) OVER (), 2),
       armtrace_bar(count(*), total(count(*)) OVER ()), sum(translation_latency),
       round(100 * sum(translation_latency)
             / (SELECT total(total_latency) FROM temp.armtrace_spe_record(:trace)), 2), file
FROM temp.armtrace_spe_record(:trace)
WHERE tlb_walk = 1 AND data_address IS NOT NULL
GROUP BY file, pid, region
ORDER BY count(*) DESC, file, pid, region
