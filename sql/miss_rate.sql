-- the functions that were sampled most, with their cache, TLB and branch miss rates (SPE)
--
-- A rate is NULL where nothing of its kind was sampled, or the core does not report the event.
--
-- l1d_miss_rate REAL: percentage of its level 1 data cache accesses that missed
-- llc_miss_rate REAL: the same for the last-level cache
-- tlb_miss_rate REAL: percentage of its TLB accesses that walked the page tables
-- mispredict_rate REAL: percentage of its retired branches that were mispredicted
-- Parameters: trace, @filters, -only_event
-- Columns: symbol, samples, share, bar, mean_latency, l1d_miss_rate, llc_miss_rate, tlb_miss_rate, mispredict_rate, binary
WITH part AS (
    SELECT binary, symbol, operation = 'branch' AND retired IS NOT 0 AS is_branch, samples, @spe_weight AS weight,
           @spe_latency AS latency, l1d_access_@spe_count AS l1d_accesses, l1d_refill_@spe_count AS l1d_misses,
           llc_access_@spe_count AS llc_accesses, llc_miss_@spe_count AS llc_misses,
           tlb_access_@spe_count AS tlb_accesses, tlb_walk_@spe_count AS tlb_misses,
           mispredicted_@spe_count AS mispredicts
    FROM temp.armtrace_spe_summary(:trace)
    WHERE @filters(spe_summary)
)
SELECT symbol, sum(samples), round(100 * total(weight) / total(total(weight)) OVER (), 2),
       armtrace_bar(total(weight), total(total(weight)) OVER ()), round(sum(latency) / total(weight), 1),
       round(100 * sum(l1d_misses) / total(l1d_accesses), 2), round(100 * sum(llc_misses) / total(llc_accesses), 2),
       round(100 * sum(tlb_misses) / total(tlb_accesses), 2),
       round(100 * sum(mispredicts) FILTER (WHERE is_branch) / total(weight) FILTER (WHERE is_branch), 2), binary
FROM part
GROUP BY binary, symbol
ORDER BY total(weight) DESC, binary, symbol
