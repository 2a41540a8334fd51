-- how often the SVE operations of a line had lanes switched off, most wasteful first (SPE)
--
-- SPE tells only whether all, some or none of the lanes were on.
--
-- vector_bits INTEGER: effective vector length
-- full INTEGER: samples with all lanes on
-- partial INTEGER: samples with some on
-- empty INTEGER: samples with none on
-- share REAL: percentage of the line's samples that are full
-- Parameters: trace, @filters, -only_event
-- Columns: source_file, source_line, symbol, vector_bits, samples, full, partial, empty, share, bar, binary
SELECT source_file, source_line, symbol, vector_bits, count(*),
       sum(NOT (partial_predicate OR empty_predicate)), sum(partial_predicate AND NOT empty_predicate),
       sum(empty_predicate), round(100 * avg(NOT (partial_predicate OR empty_predicate)), 2),
       armtrace_bar(avg(NOT (partial_predicate OR empty_predicate)), 1), binary
FROM temp.armtrace_spe_record(:trace)
WHERE sve = 1 AND @filters(spe_record)
GROUP BY binary, symbol, source_file, source_line, vector_bits
ORDER BY sum(partial_predicate OR empty_predicate) DESC, source_file, source_line
