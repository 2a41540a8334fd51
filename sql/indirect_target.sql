-- where each indirect call or jump went, busiest site first (ETM)
--
-- kind TEXT: call or jump
-- target TEXT: the function that it reached
-- target_offset INTEGER: bytes from that function's start
-- target_binary TEXT: that function's binary
-- count INTEGER: how often it went there
-- share REAL: percentage of the site's count
-- Parameters: trace, since_ns, until_ns, only_pid, @filters, -only_event
-- Columns: symbol, symbol_offset, source_file, source_line, kind, target, target_offset, count, share, bar
-- Columns: binary, elf_address, target_binary
SELECT from_symbol, from_symbol_offset, from_source_file, from_source_line, kind, to_symbol, to_symbol_offset,
       sum(count), round(100 * sum(count) / total(sum(count)) OVER site, 2),
       armtrace_bar(sum(count), total(sum(count)) OVER site), from_binary, from_elf_address, to_binary
FROM temp.armtrace_etm_edge(:trace)
WHERE indirect = 1 AND kind IN ('call', 'jump') AND @filters(etm_edge)
GROUP BY from_binary, from_elf_address, from_symbol, to_binary, to_elf_address, to_symbol
WINDOW site AS (PARTITION BY from_binary, from_elf_address, from_symbol)
ORDER BY sum(sum(count)) OVER site DESC, from_binary, from_elf_address, sum(count) DESC, to_symbol
