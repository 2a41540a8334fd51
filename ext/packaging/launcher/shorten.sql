-- Gives a script that makes `armtrace_shown`, the rows of `armtrace_rows` as a person reads them, and
-- `armtrace_widths`, the room that each column would like. The shell wraps text with a space unless there is a
-- character to spare.
WITH field AS (
    SELECT cid AS position, name, printf('"%w"', name) AS quoted, CASE
        WHEN name IN ('pc', 'cache_line', 'region', 'target_offset') OR name GLOB '*_pc' OR name GLOB '*address'
            OR name GLOB '*symbol_offset' THEN 'address'
        WHEN name IN ('symbol', 'caller', 'callee', 'target') OR name GLOB '*_symbol' THEN 'function'
        WHEN name GLOB '*binary' OR name GLOB '*source_file' OR name = 'file' THEN 'path'
        WHEN name = 'bar' THEN 'bar' ELSE 'other' END AS kind
    FROM pragma_table_info('armtrace_rows', 'temp')
), expression AS (
    SELECT *, replace(CASE
        WHEN kind = 'address' THEN 'iif(typeof($) = ''integer'', armtrace_hex($), $)'
        WHEN kind = 'path' THEN 'substr($, length(rtrim($, replace($, ''/'', ''''))) + 1)'
        WHEN name = 'symbol' AND 'binary' IN (SELECT name FROM field) THEN 'coalesce(armtrace_short_name($),
            ''[unknown'' || ifnull('' in '' || substr(binary, length(rtrim(binary, replace(binary, ''/'', ''''))) + 1), '''') || '']'')'
        WHEN name IN ('symbol', 'caller', 'callee') THEN 'coalesce(armtrace_short_name($), ''[unknown]'')'
        WHEN kind = 'function' THEN 'armtrace_short_name($)'
        WHEN kind = 'bar' AND 'share' IN (SELECT name FROM field) AND width < 120
            THEN 'armtrace_bar(share, (SELECT max(share) FROM temp.armtrace_rows), 10)'
        ELSE '$' END, '$', quoted) AS shown
    FROM field, temp.armtrace_screen
)
SELECT printf('CREATE TEMP TABLE armtrace_shown AS SELECT %s FROM temp.armtrace_rows LIMIT %d;
    CREATE TEMP TABLE armtrace_widths (position, name, kind, wanted, is_text);
    %s', group_concat(shown || ' AS ' || quoted, ', '), height,
    group_concat(printf('INSERT INTO temp.armtrace_widths
        SELECT %d, %Q, %Q, max(length(%s) + (instr(%s, '' '') > 0)), max(typeof(%s) = ''text'') FROM temp.armtrace_shown;',
        position, name, kind, quoted, quoted, quoted), char(10)))
FROM expression
