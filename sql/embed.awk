# Turns the glossary and the reports into C. docs/reports.md describes the comments that it reads.
function quoted(text) {
    gsub(/[\\"?]/, "\\\\&", text)
    return "\"" text "\""
}

function describe(names, role,    count, list, i, name, meaning) {
    count = split(names, list, /[ ,]+/)
    for (i = 1; i <= count; i++) {
        name = list[i]
        meaning = (FILENAME, name) in meanings ? meanings[FILENAME, name] : meanings[ARGV[1], name]
        if (meaning == "") {
            print FILENAME ": " name " is not described" >"/dev/stderr"
            exit 1
        }
        fields[reports] = fields[reports] "    {" quoted(name) ", " meaning ", " role "},\n"
    }
}

# "@filters" stands for the common filters that the list does not name, in their order, and "-NAME" leaves one out.
function with_filters(names,    count, list, i, rest) {
    count = split("since_ns until_ns only_pid only_tid only_comm only_cpu only_binary only_event", list, " ")
    for (i = 1; i <= count; i++)
        if (!index(names, list[i]))
            rest = rest " " list[i]
    gsub(/,? -[a-z_]+/, "", names)
    sub(/ @filters/, rest, names)
    return names
}

FNR == 1 && FILENAME ~ /\.sql$/ {
    name = FILENAME
    gsub(/^.*\/|\.sql$/, "", name)
    heads[++reports] = quoted(name) ", " quoted(substr($0, 4))
}
/^-- [a-z0-9_]+ (INTEGER|REAL|TEXT): / {
    meanings[FILENAME, $2] = quoted(substr($3, 1, length($3) - 1)) ", " quoted(substr($0, index($0, ":") + 2))
}
/^-- Required: / { describe(substr($0, 14), "FIELD_REQUIRED") }
/^-- Parameters: / { describe(with_filters(substr($0, 16)), "FIELD_PARAMETER") }
/^-- Columns: / { describe(substr($0, 13), "FIELD_COLUMN") }
reports && !/^--/ { statements[reports] = statements[reports] "    " quoted($0) " \"\\n\"\n" }

END {
    print "#include \"ext/tables/report.h\""
    for (i = 1; i <= reports; i++)
        print "static const struct report_field fields_" i "[] = {\n" fields[i] "};"
    print "const struct report all_reports[] = {"
    for (i = 1; i <= reports; i++)
        print "{" heads[i] ", fields_" i ", COUNT_OF(fields_" i "),\n" statements[i] "},"
    print "{0}};"
}
