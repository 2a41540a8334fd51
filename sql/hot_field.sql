-- the types and fields that loads and stores spent most latency on (SPE)
--
-- The row without a data_type is the share that stayed unknown. A row with a type and no field is an access to a
-- plain number or pointer.
--
-- data_type TEXT: the outermost type that is known, such as struct order
-- data_field TEXT: the field of it; members that overlap are joined by |
-- data_field_offset INTEGER: where the field starts in the type
-- share REAL: percentage of the latency of all loads and stores
-- reads INTEGER: loads among the samples
-- writes INTEGER: stores and atomics among them
-- Parameters: trace, @filters, -only_event
-- Columns: data_type, data_field, data_field_offset, samples, share, bar, mean_latency, reads, writes
-- Columns: l1d_misses, llc_misses, tlb_misses
WITH part AS (
    SELECT data_type, data_field, data_field_offset, operation = 'store' OR atomic IS 1 AS is_write, samples,
           @spe_weight AS weight, @spe_latency AS latency, l1d_refill_samples, llc_miss_samples, tlb_walk_samples
    FROM temp.armtrace_spe_summary(:trace)
    WHERE operation IN ('load', 'store') AND @filters(spe_summary)
)
SELECT data_type, data_field, data_field_offset, sum(samples),
       round(100 * total(latency) / total(total(latency)) OVER (), 2),
       armtrace_bar(total(latency), total(total(latency)) OVER ()), round(sum(latency) / total(weight), 1),
       sum(samples * (NOT is_write)), sum(samples * is_write),
       sum(l1d_refill_samples), sum(llc_miss_samples), sum(tlb_walk_samples)
FROM part
GROUP BY data_type, data_field, data_field_offset
ORDER BY total(latency) DESC, sum(samples) DESC, data_type, data_field_offset, data_field
