-- Gives a script that prints `armtrace_shown` within the screen's width, and then drops the temporary tables.
-- Empty columns go first, then long text gets narrower, and last the rightmost columns go.
WITH RECURSIVE field AS (
    SELECT position, name, kind, max(length(name), ifnull(wanted, 0)) AS wanted,
        is_text AND kind NOT IN ('address', 'bar') AS can_narrow
    FROM temp.armtrace_widths, temp.armtrace_screen WHERE wanted IS NOT NULL OR height < 0 OR position = 0
), candidate(most) AS (
    SELECT 24 UNION ALL SELECT iif(most < 200, most + 1, 1000000) FROM candidate WHERE most < 1000000
), narrowed AS (
    SELECT most, position, name, kind, wanted,
        iif(can_narrow, max(length(name), min(wanted, most)), wanted) AS given
    FROM candidate, field
), kept AS (
    -- A box adds three characters for each column, and one more.
    SELECT position, sum(given + 3) OVER (ORDER BY position) + 1 <= width OR position = 0 AS fits
    FROM narrowed, temp.armtrace_screen WHERE most = 24
), chosen AS (
    SELECT * FROM narrowed JOIN kept USING (position) WHERE most = ifnull((
        SELECT most FROM narrowed JOIN kept USING (position), temp.armtrace_screen WHERE fits
        GROUP BY most HAVING sum(given + 3) + 1 <= width ORDER BY most DESC), 24)
    ORDER BY position
), line(text) AS (
    -- A name keeps its end, which tells most; the shell wraps other text.
    SELECT printf('.width %s%sSELECT %s FROM temp.armtrace_shown;%s.width', group_concat(given, ' '), char(10),
        group_concat(replace(iif(given < wanted AND kind IN ('function', 'path'),
            printf('iif(length($) >= %d, ''…'' || substr($, %d), $) AS $', given, 2 - given), '$'),
            '$', printf('"%w"', name)), ', '), char(10))
    FROM chosen WHERE fits
    UNION ALL SELECT '.print "No rows."' WHERE NOT EXISTS (SELECT 1 FROM temp.armtrace_rows)
    UNION ALL SELECT printf('.print "%d more column%s would not fit; --line shows all."', count(*),
        iif(count(*) = 1, '', 's'))
    FROM chosen WHERE NOT fits GROUP BY fits
    UNION ALL SELECT printf('.print "These are the first %d rows; a pipe or a file gets all."', height)
    FROM temp.armtrace_screen WHERE height BETWEEN 0 AND (SELECT count(*) - 1 FROM temp.armtrace_rows)
    UNION ALL SELECT 'DROP TABLE temp.armtrace_' || column1 || ';'
    FROM (VALUES ('rows'), ('screen'), ('shown'), ('widths'))
)
SELECT group_concat(text, char(10)) FROM line
