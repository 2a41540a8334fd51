-- the source lines that ran or were sampled most
--
-- Code without line information makes one row per function.
--
-- Parameters: trace, since_ns, until_ns, only_pid, source, @filters
-- Columns: source_file, source_line, symbol, weight, unit, share, bar, mean_latency, binary
SELECT source_file, source_line, symbol, sum(weight), unit,
       round(100 * sum(weight) / total(sum(weight)) OVER whole, 2),
       armtrace_bar(sum(weight), total(sum(weight)) OVER whole),
       round(1.0 * sum(total_latency) / sum(samples), 1), binary
FROM temp.armtrace_hot_instruction(:trace)
WHERE source = :source AND @filters(hot_instruction)
GROUP BY unit, binary, symbol, source_file, source_line
WINDOW whole AS (PARTITION BY unit)
ORDER BY unit, sum(weight) DESC, source_file, source_line, symbol
