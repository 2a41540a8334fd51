-- loops, and how many trips they make on average (ETM)
--
-- A loop is the target of a backward branch within a function. It is entered by reaching that head in any other
-- way, or by a jump over the head into its body. Compilers peel and unroll, so these are the machine code's trips.
--
-- symbol_offset INTEGER: bytes from the function's start to the loop's head
-- entries INTEGER: how often it was entered
-- trips INTEGER: how often its head ran
-- mean_trips REAL: trips per entry; NULL if the trace holds no entry
-- share REAL: percentage of the trips of all loops
-- Parameters: trace, since_ns, until_ns, only_pid, @filters, -only_event
-- Columns: symbol, symbol_offset, source_file, source_line, entries, trips, mean_trips, share, bar, binary, elf_address
WITH edge AS MATERIALIZED (
    SELECT to_binary AS binary, to_symbol AS symbol, from_elf_address AS origin, to_elf_address AS target,
           sum(count) AS count
    FROM temp.armtrace_etm_edge(:trace)
    WHERE kind IN ('jump', 'conditional') AND indirect = 0 AND from_symbol = to_symbol
      AND @filters(etm_edge)
    GROUP BY to_binary, to_symbol, from_elf_address, to_elf_address
), loop AS MATERIALIZED (
    SELECT binary, symbol, target AS head, max(origin) AS latch, sum(count) AS repeats
    FROM edge
    WHERE target <= origin
    GROUP BY binary, symbol, target
), entered AS MATERIALIZED (
    SELECT l.binary, l.symbol, l.head, coalesce(sum(e.count), 0) - l.repeats AS adjustment
    FROM loop l
    LEFT JOIN edge e ON e.binary = l.binary AND e.symbol = l.symbol
                    AND e.origin < l.head AND e.target > l.head AND e.target <= l.latch
    GROUP BY l.binary, l.symbol, l.head
), counted AS (
    SELECT h.*, h.count AS weight, max(h.count + e.adjustment, 0) AS entries
    FROM temp.armtrace_etm_hotspot(:trace) h
    CROSS JOIN entered e ON e.binary = h.binary AND e.symbol = h.symbol AND e.head = h.elf_address
    WHERE @filters(etm_hotspot h)
)
SELECT symbol, symbol_offset, source_file, source_line, entries, weight, round(1.0 * weight / entries, 2),
       round(100 * weight / total(weight) OVER (), 2), armtrace_bar(weight, total(weight) OVER ()),
       binary, elf_address
FROM counted
ORDER BY weight DESC, binary, elf_address;
SELECT 'this report needs function names, and none of the code that ran has any; see the binary table'
WHERE NOT EXISTS (SELECT 1 FROM temp.armtrace_etm_block(:trace) WHERE symbol IS NOT NULL)
