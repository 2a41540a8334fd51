// A timeline of calls as Chrome's JSON trace events, which the Perfetto UI opens.
#include "ext/export/escape.h"
#include "ext/export/export.h"

#include <inttypes.h>

struct timeline {
    size_t events;
    struct map named_threads;
};

enum { PID = 2, TID, COMM, SYMBOL, START, DURATION, INSTRUCTIONS };

static bool begin_event(struct exporter *exporter, struct timeline *timeline, sqlite3_stmt *row, char phase) {
    return export_print(exporter, "%s\n{\"ph\":\"%c\",\"pid\":%lld,\"tid\":%lld,",
                        timeline->events++ ? "," : "", phase, sqlite3_column_int64(row, PID),
                        sqlite3_column_int64(row, TID));
}

static bool name_thread(struct exporter *exporter, struct timeline *timeline, sqlite3_stmt *row) {
    uint64_t thread =
        (uint64_t)sqlite3_column_int64(row, PID) << 32 ^ (uint64_t)sqlite3_column_int64(row, TID);
    const char *name = column_text(row, COMM);
    return !name || map_number(&timeline->named_threads, thread) ||
           (map_put_number(&timeline->named_threads, thread, 1) &&
            begin_event(exporter, timeline, row, 'M') &&
            export_print(exporter, "\"name\":\"thread_name\",\"args\":{\"name\":\"") &&
            append_name(&exporter->text, name, ESCAPE_JSON) && export_print(exporter, "\"}}"));
}

// Whole numbers throughout, so that no rounding lets a call outlast its caller.
static bool print_microseconds(struct exporter *exporter, const char *key, int64_t nanoseconds) {
    uint64_t size = nanoseconds < 0 ? -(uint64_t)nanoseconds : (uint64_t)nanoseconds;
    return export_print(exporter, "\"%s\":%s%" PRIu64 ".%03" PRIu64 ",", key, nanoseconds < 0 ? "-" : "",
                        size / 1000, size % 1000);
}

static bool add_call(struct exporter *exporter, sqlite3_stmt *row, void *timeline) {
    if (!export_includes(exporter, export_place(exporter, row, 0)))
        return true;
    const char *name = column_text(row, SYMBOL);
    return name_thread(exporter, timeline, row) && begin_event(exporter, timeline, row, 'X') &&
           print_microseconds(exporter, "ts", sqlite3_column_int64(row, START)) &&
           print_microseconds(exporter, "dur", sqlite3_column_int64(row, DURATION)) &&
           export_print(exporter, "\"name\":\"") &&
           append_name(&exporter->text, name ? name : "[unknown]", ESCAPE_JSON) &&
           export_print(exporter, "\",\"args\":{\"instructions\":%lld}}",
                        sqlite3_column_int64(row, INSTRUCTIONS));
}

// Calls are cut to the window. Without a thread, a stream stands in for one.
static const char sql[] = "SELECT mapping_id, pc, pid, coalesce(tid, stream), comm, symbol, "
                          "  max(time_ns, coalesce(:since_ns, time_ns)), "
                          "  min(time_ns + duration_ns, coalesce(:until_ns, time_ns + duration_ns)) "
                          "    - max(time_ns, coalesce(:since_ns, time_ns)), "
                          "  instructions "
                          "FROM temp.armtrace_etm_call(:trace) WHERE time_ns IS NOT NULL AND " IN_PROCESS
                          "  AND (:since_ns IS NULL OR time_ns + duration_ns >= :since_ns) "
                          "  AND (:until_ns IS NULL OR time_ns < :until_ns)";

bool write_chrome(struct exporter *exporter) {
    struct timeline timeline = {0};
    bool is_good =
        export_print(exporter, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[") &&
        export_each_row(exporter, sql, add_call, &timeline) &&
        (timeline.events || fail("there is nothing to export: that part of %s has no calls with timestamps",
                                 exporter->trace->path)) &&
        export_print(exporter, "\n]}\n");
    map_free(&timeline.named_threads);
    return is_good;
}
