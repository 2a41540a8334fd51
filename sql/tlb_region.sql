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
-- Parameters: trace, @filters, -only_event
-- Columns: pid, region, data_mapping, data_symbol, walks, pages, share, bar, translation_latency, latency_share, file
SELECT pid, data_page & -0x200000 AS region, max(data_mapping), max(data_symbol), sum(samples),
       count(DISTINCT data_page), round(100 * total(@spe_weight) / total(total(@spe_weight)) OVER (), 2),
       armtrace_bar(total(@spe_weight), total(total(@spe_weight)) OVER ()), sum(translation_latency),
       round(100 * sum(1.0 * translation_latency * @spe_weight / samples)
             / (SELECT total(@spe_latency) FROM temp.armtrace_spe_summary(:trace) WHERE @filters(spe_summary)), 2), file
FROM temp.armtrace_spe_summary(:trace)
WHERE tlb_walk = 1 AND data_page IS NOT NULL AND @filters(spe_summary)
GROUP BY file, pid, region
ORDER BY total(@spe_weight) DESC, file, pid, region
