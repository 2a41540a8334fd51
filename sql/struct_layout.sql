-- a type's fields in memory order, with their holes, cache lines and accesses (SPE)
--
-- Where binaries define the type differently, the one whose code uses it most counts.
--
-- type TEXT: a struct, class or union, with or without its keyword and scopes; or a typedef
-- field TEXT: the member; accesses to its own members count for it
-- field_type TEXT: the member's type
-- field_offset INTEGER: its first byte
-- size INTEGER: how many bytes hold it
-- bits INTEGER: a bit field's width
-- hole INTEGER: unused bytes after it
-- cache_line INTEGER: the 64-byte line in which it starts, if the object starts with line 0
-- reads INTEGER: sampled loads
-- writes INTEGER: sampled stores and atomics
-- data_type TEXT: the type's whole name
-- Required: type
-- Parameters: trace, @filters, -only_event
-- Columns: field, field_type, field_offset, size, hole, cache_line, reads, writes, l1d_misses, llc_misses
-- Columns: mean_latency, bar, bits, data_type, binary
WITH defined AS MATERIALIZED (
    SELECT DISTINCT binary, data_type, type_size, field, field_type, field_offset, size, bit_offset, bits
    FROM temp.armtrace_type_member(:type, :trace)
), used AS MATERIALIZED (
    SELECT binary, data_type, data_field, data_field_offset, operation = 'store' OR atomic IS 1 AS is_write,
           samples, total_latency, l1d_refill_samples, llc_miss_samples
    FROM temp.armtrace_spe_summary(:trace)
    WHERE data_field IS NOT NULL AND +data_type IN (SELECT data_type FROM defined) AND @filters(spe_summary)
), chosen AS (
    SELECT binary FROM defined d GROUP BY binary
    ORDER BY (SELECT total(samples) FROM used WHERE used.binary = d.binary) DESC, binary LIMIT 1
), member AS (
    SELECT *, lead(field_offset, 1, type_size) OVER in_order - max(field_offset + size) OVER in_order AS gap
    FROM defined
    WHERE binary IN chosen
    WINDOW in_order AS (ORDER BY field_offset, bit_offset, field ROWS UNBOUNDED PRECEDING)
)
SELECT field, field_type, field_offset, size, max(gap, 0), field_offset / 64,
       ifnull(sum(samples * (NOT is_write)), 0), ifnull(sum(samples * is_write), 0),
       sum(l1d_refill_samples), sum(llc_miss_samples), round(1.0 * sum(total_latency) / sum(samples), 1),
       armtrace_bar(total(total_latency), total(total(total_latency)) OVER ()), bits, m.data_type, m.binary
FROM member m LEFT JOIN used u
  ON u.data_type = m.data_type
 AND iif(instr(data_field, '|'), instr('|' || replace(data_field, '.', '|') || '|', '|' || field || '|'),
         instr(data_field || '.', field || '.') = 1 AND data_field_offset >= field_offset)
GROUP BY field_offset, bit_offset, field
ORDER BY field_offset, bit_offset, field;
SELECT printf('no binary of the trace has DWARF for a struct, class or union called %Q; hot_field lists the types that were used',
              :type)
