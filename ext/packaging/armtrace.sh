#!/bin/sh
# Starts the sqlite3 shell with the extension loaded and a trace open.
set -eu
# Without .so, or SQLite reports a missing dependency as a missing armtrace.so.so.
extension='@LIBDIR@/armtrace'

usage() {
    cat <<'EOF'
Usage: armtrace [OPTION]... [TRACE [SQL]...]

Query an Arm SPE or ETM recording. Without SQL, start the sqlite3 shell on it.
TRACE is a file, a snapshot folder, a quoted glob, or - for standard input.
It defaults to perf.data.

  --csv, --json      print results in this format instead of a box
  --database FILE    open this SQLite database too, to join with its tables
  --symfs DIR        look for the recorded binaries here (repeatable)
  --vmlinux FILE     the recorded kernel
  --KEY VALUE        any other option of armtrace_open: kallsyms, buildid-dir,
                     threads, memory, index, decoder, format, midr
  -h, --help         show this help
  --version          show the version

Exit status: 0 on success, 2 for wrong usage, and SQLite's error code, usually 1,
if the trace or a query fails.

  armtrace perf.data 'SELECT * FROM hot_function LIMIT 10'
  perf record -e arm_spe// -o - ./app | armtrace --csv - 'SELECT * FROM spe_hotspot'
EOF
}

misuse() {
    printf "armtrace: %s\nTry 'armtrace --help'.\n" "$1" >&2
    exit 2
}

# Sets `quoted` to $1 as an SQL literal.
quote() {
    quoted='' rest=$1
    while [ "${rest#*\'}" != "$rest" ]; do
        quoted="$quoted${rest%%\'*}''"
        rest=${rest#*\'}
    done
    quoted="'$quoted$rest'"
}

set_option() {
    case $1 in
    database) case $2 in /* | :memory:) database=$2 ;; *) database=./$2 ;; esac ;;
    *)
        quote "$(printf %s "$1" | tr - _)=$2"
        options="$options, $quoted"
        ;;
    esac
}

# Options are consumed, and the statements go round to the end of "$@".
mode=-box database=:memory: options='' options_ended='' left=$#
unset trace
while [ "$left" -gt 0 ]; do
    argument=$1 left=$((left - 1))
    shift
    case $options_ended$argument in
    -h | --help) usage && exit ;;
    --version) echo "armtrace @VERSION@" && exit ;;
    --csv | --json) mode=${argument#-} ;;
    --) options_ended=yes ;;
    --[a-z]*=*)
        key=${argument%%=*}
        set_option "${key#--}" "${argument#*=}"
        ;;
    --[a-z]*)
        [ "$left" -gt 0 ] || misuse "$argument is not an option, or needs a value"
        set_option "${argument#--}" "$1"
        left=$((left - 1))
        shift
        ;;
    -[!-]*) misuse "unknown option $argument" ;;
    *)
        # sqlite3 would take a leading SQL comment for an option.
        case ${trace+set}:$argument in
        set:-*) set -- "$@" " $argument" ;;
        set:*) set -- "$@" "$argument" ;;
        *) trace=$argument ;;
        esac
        ;;
    esac
done

if [ "${trace=perf.data}" = - ] && [ $# = 0 ]; then
    (: </dev/tty) 2>/dev/null || misuse "the trace is on standard input, so give the SQL as an argument"
    exec 3<&0 </dev/tty
    trace=/dev/fd/3
fi
quote "$trace"
open="armtrace_open($quoted$options)"

if [ $# -gt 0 ] || [ ! -t 0 ]; then
    # No ~/.sqliterc, so that scripts get the same output everywhere.
    exec sqlite3 -init /dev/null -batch -bail -cmd ".load '$extension'" -cmd "SELECT 1 WHERE $open IS NULL" \
        "$mode" -header "$database" "$@"
fi

hints="SELECT 'Try:';
SELECT '  SELECT ' || column2 || ';' FROM (VALUES
  (NULL, '* FROM hot_function LIMIT 10'),
  ('spe', 'symbol, count(*), avg(total_latency) FROM spe_record WHERE l1d_refill GROUP BY 1 ORDER BY 2 DESC'),
  ('etm', 'symbol, sum(instructions * count) FROM etm_block GROUP BY 1 ORDER BY 2 DESC LIMIT 10'),
  ('etm', 'from_symbol, to_symbol, kind FROM etm_branch LIMIT 20'),
  (NULL, '* FROM trace_info'),
  (NULL, '* FROM diagnostic'),
  (NULL, 'DISTINCT table_name, table_description FROM armtrace_schema'))
WHERE column1 IS NULL OR column1 IN (SELECT value FROM armtrace_trace_info WHERE key = 'trace')"

exec sqlite3 -bail -cmd ".load '$extension'" -list -noheader -cmd "SELECT $open" -cmd "$hints" \
    -cmd '.bail off' -cmd ".mode ${mode#-}" -cmd '.headers on' "$database"
