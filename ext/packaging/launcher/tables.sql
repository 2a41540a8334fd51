-- .tables, .schema and tab completion know only what a schema lists, so the tables and reports are listed in
-- one of their own. It is searched last, which lets the user's tables keep their names. The modules have no
-- xCreate, so the entries are written directly; their arguments only document the columns.
ATTACH ':memory:' AS armtrace;
PRAGMA writable_schema = ON;
INSERT INTO armtrace.sqlite_schema (type, name, tbl_name, rootpage, sql)
SELECT 'table', table_name, table_name, 0,
    printf('CREATE VIRTUAL TABLE %s USING %s( -- %s%s%s)', table_name, table_name, table_description,
        group_concat(printf('%s  %-32s -- %s', char(10),
            column_name || ' ' || type || iif(parameter, ' HIDDEN', '') || ',', description), ''), char(10))
FROM temp.armtrace_schema GROUP BY table_name;
PRAGMA writable_schema = RESET;
