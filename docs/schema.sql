-- Prints docs/schema.md. `make schema-page` runs it.
.mode list
.headers off
.print "# Schema\n"
.print "Every table and report, as `SELECT * FROM armtrace_schema` describes them. Each is also available as"
.print "`armtrace_NAME`. Parameters are hidden columns, passed as arguments in the order shown; they are"
.print "NULL if left out. `make schema-page` generates this page."
CREATE TEMP TABLE entry AS SELECT * FROM armtrace_schema;
.print "\n| Name | Kind | Content |\n|---|---|---|"
SELECT printf('| [`%s`](#%s) | %s | %s |', table_name, table_name, kind, table_description)
FROM entry WHERE position = 0 ORDER BY rowid;
SELECT iif(position = 0,
           printf('%s## %s%s%s%s.%s| Column | Type | Meaning |%s|---|---|---|%s', char(10), table_name, char(10, 10),
                  upper(substr(table_description, 1, 1)), substr(table_description, 2), char(10, 10), char(10),
                  char(10)), '')
       || printf('| %s | %s | %s |',
                 '`' || column_name || '`', type || iif(required, ', required parameter', iif(parameter, ', parameter', '')),
                 description)
FROM entry ORDER BY rowid;
