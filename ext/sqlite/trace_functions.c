// SQL functions that open, close or read a trace.
#include "decoder/base/printable.h"
#include "decoder/resolve/look_up.h"
#include "decoder/symbols/disassemble.h"
#include "ext/sqlite/registry.h"

enum { MAX_OPTIONS = 100, MAX_READ_SIZE = 1 << 24 };

static bool summarise(const struct trace *trace, byte_vector *summary) {
    const struct recording *first = trace->inputs.items[0]->recording;
    size_t processes = 0, problems = 0;
    FOR_EACH (input, &trace->inputs) {
        processes += (*input)->processes.spaces.count - 1;
        FOR_EACH (note, &(*input)->recording->notes.list)
            problems += strcmp(note_text_of((*note)->kind)->severity, "info") != 0;
    }
    const char *machine = machine_name(first->machine), *parts = !first->has_processes ? "core" : "process";
    return bytes_format(summary, "%s: ", trace->path) &&
           (!trace->is_glob || bytes_format(summary, "%zu recordings, ", trace->inputs.count)) &&
           bytes_format(summary, "%s%s%s, ", container_name(first->container), machine ? " on " : "",
                        machine ? machine : "") &&
           trace_describe(trace, summary) &&
           bytes_format(summary, ", %zu %s%s", processes, parts,
                        processes == 1  ? ""
                        : *parts == 'p' ? "es"
                                        : "s") &&
           (!problems || bytes_format(summary, "; %zu problem%s, see the diagnostic table", problems,
                                      problems == 1 ? "" : "s"));
}

static void open_trace(struct session *session, sqlite3_context *context, int count,
                       sqlite3_value **arguments) {
    const char *texts[1 + MAX_OPTIONS] = {"perf.data"};
    for (int i = 0; i < count && !failed(); i++)
        texts[i] = text_argument(arguments[i], i ? "an option" : "the path");
    struct trace *trace =
        failed() ? NULL : session_open(session, texts[0], texts + 1, (size_t)MAX(count - 1, 0));
    byte_vector summary = {0};
    if (trace && summarise(trace, &summary)) {
        make_printable((char *)summary.items);
        sqlite3_result_text(context, (char *)summary.items, -1, SQLITE_TRANSIENT);
    }
    vector_free(&summary);
}

static void close_trace(struct session *session, sqlite3_context *context, int count,
                        sqlite3_value **arguments) {
    const char *name = count ? text_argument(arguments[0], "the trace") : NULL;
    if (!failed() && session_close(session, name))
        sqlite3_result_int(context, 1);
}

static void lock(struct session *session, sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    session->is_locked = true;
    sqlite3_result_int(context, 1);
}

static bool is_given(int count, sqlite3_value **arguments, int index) {
    return index < count && sqlite3_value_type(arguments[index]) != SQLITE_NULL;
}

// These functions take the trace as an optional last argument.
static struct trace *trace_argument(struct session *session, int count, sqlite3_value **arguments,
                                    int index) {
    const char *name =
        is_given(count, arguments, index) ? text_argument(arguments[index], "the trace") : NULL;
    return failed() ? NULL : session_trace(session, name);
}

static struct cell cell_argument(int count, sqlite3_value **arguments, int index, const char *what) {
    sqlite3_int64 value;
    return WHEN(is_given(count, arguments, index) && integer_argument(arguments[index], what, &value),
                integer(value));
}

static void wall_time(struct session *session, sqlite3_context *context, int count,
                      sqlite3_value **arguments) {
    struct cell time = cell_argument(count, arguments, 0, "time_ns");
    struct trace *trace = time.present ? trace_argument(session, count, arguments, 1) : NULL;
    const struct recording *found =
        trace && trace->inputs.count == 1 ? trace->inputs.items[0]->recording : NULL;
    if (trace && !found) {
        size_t candidates = 0;
        FOR_EACH (input, &trace->inputs)
            if (recording_spans((*input)->recording, time.value) && candidates++ == 0)
                found = (*input)->recording;
        if (candidates != 1)
            fail("%s has several recordings with clocks of their own; pass one, as in "
                 "armtrace_wall_time(time_ns, file)",
                 trace->path);
    }
    if (found && !found->has_wall_clock)
        fail("%s has no clock data; record with perf record -k monotonic", found->path);
    int64_t wall;
    if (found && !failed() && time.value != MOMENT_FIRST &&
        !__builtin_add_overflow(time.value, found->wall_clock_offset, &wall))
        sqlite3_result_int64(context, wall);
}

static void read_code(struct session *session, sqlite3_context *context, int count,
                      sqlite3_value **arguments) {
    struct cell pid = cell_argument(count, arguments, 0, "pid"),
                address = cell_argument(count, arguments, 1, "address");
    struct cell size = cell_argument(count, arguments, 2, "size"),
                time = cell_argument(count, arguments, 3, "time_ns");
    if (size.value < 0 || size.value > MAX_READ_SIZE)
        fail("size must be from 0 to the limit of %d bytes", MAX_READ_SIZE);
    struct trace *trace =
        address.present && size.present ? trace_argument(session, count, arguments, 4) : NULL;
    uint8_t *bytes = trace ? allocate((size_t)size.value, 1) : NULL;
    size_t done = 0;
    for (size_t got = 1; bytes && got && done < (size_t)size.value; done += got) {
        uint64_t at = (uint64_t)address.value + done;
        struct code_span span = code_span_at(look_up_address(trace, pid, at, time).place,
                                             time.present ? time.value : MOMENT_LAST);
        got = code_span_read(&span, at, bytes + done, (size_t)size.value - done);
    }
    if (bytes && done == (size_t)size.value)
        sqlite3_result_blob(context, bytes, (int)done, SQLITE_TRANSIENT);
    free(bytes);
}

static void disassemble_at(struct session *session, sqlite3_context *context, int count,
                           sqlite3_value **arguments) {
    struct cell address = cell_argument(count, arguments, 1, "elf_address");
    const char *name =
        address.present && is_given(count, arguments, 0) ? text_argument(arguments[0], "binary") : NULL;
    struct trace *trace = name ? trace_argument(session, count, arguments, 2) : NULL;
    struct binary *binary = trace ? trace_binary(trace, name) : NULL;
    char instruction[DISASSEMBLY_SIZE];
    if (binary && disassemble_location((struct location){binary, (uint64_t)address.value}, instruction))
        sqlite3_result_text(context, instruction, -1, SQLITE_TRANSIENT);
}

int register_trace_functions(struct session *session) {
    static const struct {
        const char *name;
        int least, most;
        session_function *function;
    } functions[] = {
        {"armtrace_open", 0, 1 + MAX_OPTIONS, open_trace},
        {"armtrace_close", 0, 1, close_trace},
        {"armtrace_lock", 0, 0, lock},
        {"armtrace_wall_time", 1, 2, wall_time},
        {"armtrace_read", 3, 5, read_code},
        {"armtrace_disassemble", 2, 3, disassemble_at},
    };
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(functions); i++)
        status = register_session_function(session, functions[i].name, functions[i].least, functions[i].most,
                                           functions[i].function);
    return status;
}
