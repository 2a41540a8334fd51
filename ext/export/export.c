// armtrace_export: its options and its output.
#include "ext/export/export.h"

#include "decoder/base/replace.h"
#include "decoder/symbols/elf_file.h"
#include "ext/sqlite/registry.h"

#include <errno.h>
#include <sys/stat.h>

enum { TRACE, BINARY, PID, SINCE, UNTIL, SOURCE, OUTPUT, OPTION_COUNT };
static const char *const keys[] = {"trace",    "binary", "pid",    "since_ns",
                                   "until_ns", "source", "output", NULL};

static const struct format {
    const char *name;
    bool (*write)(struct exporter *exporter);
    const char *only_source;
} formats[] = {{"llvm", write_llvm, NULL},     {"autofdo", write_autofdo, NULL},
               {"bolt", write_bolt, NULL},     {"lcov", write_lcov, "etm"},
               {"folded", write_folded, NULL}, {"chrome", write_chrome, "etm"}};

static bool bind_cell(sqlite3_stmt *statement, const char *name, struct cell cell) {
    return !cell.present || inner_bind_integer(statement, name, cell.value);
}

sqlite3_stmt *export_prepare(const struct exporter *exporter, const char *sql) {
    const struct mapped_file *file = exporter->binary ? exporter->binary->file : NULL;
    sqlite3_stmt *statement = inner_prepare(exporter->session->connection, sql);
    if (statement && inner_bind_text(statement, "trace", exporter->trace_name) &&
        inner_bind_text(statement, "source", exporter->source) &&
        (!file ||
         inner_bind_text(statement, "binary", file->build_id_text ? file->build_id_text : file->path)) &&
        bind_cell(statement, "pid", exporter->pid) && bind_cell(statement, "since_ns", exporter->since_ns) &&
        bind_cell(statement, "until_ns", exporter->until_ns))
        return statement;
    sqlite3_finalize(statement);
    return NULL;
}

bool export_each_row(struct exporter *exporter, const char *sql,
                     bool (*visit)(struct exporter *exporter, sqlite3_stmt *row, void *state), void *state) {
    sqlite3_stmt *statement = export_prepare(exporter, sql);
    while (statement && inner_step(statement) && visit(exporter, statement, state) && !failed())
        continue;
    sqlite3_finalize(statement);
    return !failed();
}

static bool write_out(struct exporter *exporter) {
    size_t size = exporter->text.count;
    exporter->text.count = 0;
    exporter->written += (int64_t)size;
    return size == 0 || replacement_write(exporter->file, exporter->text.items, size);
}

bool export_flush(struct exporter *exporter) {
    if (exporter->text.count < 64 * KIB)
        return true;
    return exporter->file ? write_out(exporter)
                          : exporter->text.count <= (size_t)sqlite3_limit(exporter->session->connection,
                                                                          SQLITE_LIMIT_LENGTH, -1) ||
                                fail("this export is too long for an SQLite value; pass output=FILE");
}

struct place export_place(const struct exporter *exporter, sqlite3_stmt *row, int column) {
    bool is_mapped = sqlite3_column_type(row, column) != SQLITE_NULL,
         is_known = sqlite3_column_type(row, column + 1) != SQLITE_NULL;
    return (struct place){is_mapped ? trace_mapping(exporter->trace, sqlite3_column_int64(row, column))
                                    : NULL,
                          (uint64_t)sqlite3_column_int64(row, column + 1), is_known};
}

bool export_chose(const struct exporter *exporter, const struct binary *binary) {
    const struct binary *chosen = exporter->binary;
    return !chosen || (binary && (binary == chosen || binary == chosen->named_by ||
                                  (binary->file->build_id.size && chosen->file->build_id.size &&
                                   build_ids_match(&binary->file->build_id, &chosen->file->build_id))));
}

static const struct format *format_named(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    if (name)
        fail("unknown format '%s'; expected llvm, autofdo, bolt, lcov, folded or chrome", name);
    return NULL;
}

static bool read_options(int count, sqlite3_value **arguments, const char *values[OPTION_COUNT]) {
    for (int i = 0; i < count; i++) {
        const char *assignment = text_argument(arguments[i], "an option"), *value = NULL;
        int key = assignment ? option_key(assignment, keys, &value) : -1;
        if (key < 0)
            return false;
        if (values[key])
            return fail("the option %s is given twice", keys[key]);
        values[key] = value;
    }
    return true;
}

static bool read_integer(const char *const *values, int key, struct cell *cell) {
    if (!values[key])
        return true;
    char *end;
    errno = 0;
    *cell = integer(strtoll(values[key], &end, 10));
    return (!*end && !errno) || fail("%s=%s: expected an integer", keys[key], values[key]);
}

static bool select_input(struct exporter *exporter, const struct format *format, const char *const *values) {
    if (!read_integer(values, PID, &exporter->pid) || !read_integer(values, SINCE, &exporter->since_ns) ||
        !read_integer(values, UNTIL, &exporter->until_ns))
        return false;
    if (format->only_source && values[SOURCE] && strcmp(format->only_source, values[SOURCE]) != 0)
        return fail("the %s format needs source=%s", format->name, format->only_source);
    exporter->source = choose_source(exporter->trace, values[SOURCE] ? values[SOURCE] : format->only_source);
    return exporter->source &&
           (!values[BINARY] || (exporter->binary = trace_binary(exporter->trace, values[BINARY])) ||
            fail("binary=%s: %s has no such binary; see the binary table", values[BINARY],
                 exporter->trace->path));
}

static bool check_not_a_recording(const struct trace *trace, const char *path) {
    struct stat output, recording;
    if (stat(path, &output) == 0)
        FOR_EACH (input, &trace->inputs)
            if (stat((*input)->recording->path, &recording) == 0 && recording.st_dev == output.st_dev &&
                recording.st_ino == output.st_ino)
                return fail("output=%s would replace the recording", path);
    return true;
}

static void deliver(struct exporter *exporter, const struct format *format, const char *path,
                    sqlite3_context *context) {
    if (!path) {
        if (format->write(exporter))
            sqlite3_result_text64(context, exporter->text.count ? (char *)exporter->text.items : "",
                                  exporter->text.count, SQLITE_TRANSIENT, SQLITE_UTF8);
    } else if (session_check_unlocked(exporter->session, "write a file") &&
               check_not_a_recording(exporter->trace, path) && (exporter->file = replacement_start(path)) &&
               replacement_finish(exporter->file, format->write(exporter) && write_out(exporter))) {
        sqlite3_result_int64(context, exporter->written);
    }
}

static void run_export(struct session *session, sqlite3_context *context, int count,
                       sqlite3_value **arguments) {
    const struct format *format = format_named(text_argument(arguments[0], "the format"));
    const char *values[OPTION_COUNT] = {0};
    if (!format || !read_options(count - 1, arguments + 1, values))
        return;
    struct exporter exporter = {
        .session = session, .trace = session_trace(session, values[TRACE]), .trace_name = values[TRACE]};
    if (!exporter.trace)
        return;
    exporter.trace->references++;
    if (select_input(&exporter, format, values))
        deliver(&exporter, format, values[OUTPUT], context);
    vector_free(&exporter.text);
    trace_release(exporter.trace);
}

int register_export(struct session *session) {
    return register_session_function(session, "armtrace_export", 1, 100, run_export);
}
