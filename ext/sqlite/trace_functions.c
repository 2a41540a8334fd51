// SQL functions that open, close or read a trace.
#include "decoder/base/printable.h"
#include "decoder/resolve/look_up.h"
#include "decoder/spe/clock.h"
#include "decoder/symbols/disassemble.h"
#include "ext/arrow/ticket.h"
#include "ext/query/cells.h"
#include "ext/sqlite/registry.h"

enum { MAX_OPTIONS = 100, MAX_READ_SIZE = 1 << 24 };

static const char *plural(size_t count, const char *ending) {
    return count == 1 ? "" : ending;
}

static size_t count_problems(const struct trace *trace) {
    size_t count = 0;
    FOR_EACH (input, &trace->inputs)
        FOR_EACH (note, &(*input)->recording->notes.list)
            count += strcmp(note_text_of((*note)->kind)->severity, "info") != 0;
    return count;
}

static size_t count_address_spaces(const struct trace *trace) {
    size_t count = 0;
    FOR_EACH (input, &trace->inputs)
        count += (*input)->processes.spaces.count - 1; // the kernel's is always there
    return count;
}

static bool summarise(const struct trace *trace, byte_vector *summary) {
    const struct recording *first = trace->inputs.items[0]->recording;
    size_t spaces = count_address_spaces(trace), problems = count_problems(trace);
    bytes_format(summary, "%s: ", trace->path);
    if (trace->matches.is_glob)
        bytes_format(summary, "%zu recordings, ", trace->inputs.count);
    bytes_format(summary, "%s", container_name(first->container));
    if (machine_name(first->machine))
        bytes_format(summary, " on %s", machine_name(first->machine));
    bytes_format(summary, ", ");
    trace_describe(trace, summary);
    if (first->has_processes)
        bytes_format(summary, ", %zu process%s", spaces, plural(spaces, "es"));
    else
        bytes_format(summary, ", %zu core%s", spaces, plural(spaces, "s"));
    if (problems)
        bytes_format(summary, "; %zu problem%s, see the diagnostic table", problems, plural(problems, "s"));
    return !failed();
}

static void open_trace(struct session *session, sqlite3_context *context, int count,
                       sqlite3_value **arguments) {
    const char *texts[1 + MAX_OPTIONS] = {"perf.data"};
    for (int i = 0; i < count && !failed(); i++)
        texts[i] = text_argument(arguments[i], i ? "an option" : "the path");
    struct trace *trace =
        failed() ? NULL : traces_open(&session->traces, texts[0], texts + 1, (size_t)MAX(count - 1, 0));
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
    if (!failed() && traces_close(&session->traces, name))
        sqlite3_result_int(context, 1);
}

static void lock(struct session *session, sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    session->traces.is_locked = true;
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
    return failed() ? NULL : traces_find(&session->traces, name);
}

static struct cell cell_argument(int count, sqlite3_value **arguments, int index, const char *what) {
    sqlite3_int64 value;
    return WHEN(is_given(count, arguments, index) && integer_argument(arguments[index], what, &value),
                integer(value));
}

static bool fail_for_several_clocks(const struct trace *trace, const char *call) {
    return fail("%s has several recordings with clocks of their own; pass one, as in %s", trace->path, call);
}

// The recording to which a time belongs.
static const struct recording *recording_at(const struct trace *trace, int64_t time) {
    const struct recording *found = NULL;
    size_t candidates = 0;
    FOR_EACH (input, &trace->inputs)
        if (trace->inputs.count == 1 || recording_spans((*input)->recording, time)) {
            found = (*input)->recording;
            candidates++;
        }
    return candidates == 1 || fail_for_several_clocks(trace, "armtrace_wall_time(time_ns, file)") ? found
                                                                                                  : NULL;
}

static void wall_time(struct session *session, sqlite3_context *context, int count,
                      sqlite3_value **arguments) {
    struct cell time = cell_argument(count, arguments, 0, "time_ns");
    struct trace *trace = time.present ? trace_argument(session, count, arguments, 1) : NULL;
    const struct recording *recording = trace ? recording_at(trace, time.value) : NULL;
    if (!recording)
        return;
    int64_t wall;
    if (!recording->has_wall_clock && recording_has_trace(recording, TRACE_ETM))
        fail(
            "%s has no clock data, which perf cannot record with ETM; log CNTVCT_EL0 and use armtrace_counter_time",
            recording->path);
    else if (!recording->has_wall_clock)
        fail("%s has no clock data; record with perf record -k monotonic", recording->path);
    else if (time.value != MOMENT_FIRST &&
             !__builtin_add_overflow(time.value, recording->wall_clock_offset, &wall))
        sqlite3_result_int64(context, wall);
}

static void time_of_counter(struct session *session, sqlite3_context *context, int count,
                            sqlite3_value **arguments) {
    struct cell ticks = cell_argument(count, arguments, 0, "ticks");
    struct trace *trace = ticks.present ? trace_argument(session, count, arguments, 1) : NULL;
    if (!trace)
        return;
    size_t candidates = 0;
    FOR_EACH (input, &trace->inputs) {
        int64_t time;
        if (!counter_time(*input, (uint64_t)ticks.value, &time))
            return;
        if (trace->inputs.count == 1 || recording_spans((*input)->recording, time)) {
            sqlite3_result_int64(context, time);
            candidates++;
        }
    }
    if (candidates != 1)
        fail_for_several_clocks(trace, "armtrace_counter_time(ticks, file)");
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

// A locked connection reads no file that its trace does not.
static void source_line(struct session *session, sqlite3_context *context, int count,
                        sqlite3_value **arguments) {
    struct cell number = cell_argument(count, arguments, 1, "source_line");
    if (!number.present || !is_given(count, arguments, 0) || session->traces.is_locked)
        return;
    const char *path = text_argument(arguments[0], "source_file");
    const char *folder = is_given(count, arguments, 2) ? text_argument(arguments[2], "source_dir") : NULL;
    const char *line = failed() ? NULL : source_text_line(&session->source_text, path, folder, number.value);
    if (line)
        sqlite3_result_text(context, line, -1, SQLITE_TRANSIENT);
}

static void ticket(struct session *session, sqlite3_context *context, int count, sqlite3_value **arguments) {
    struct trace *trace = trace_argument(session, count, arguments, 0);
    if (trace)
        sqlite3_result_int64(context, ticket_issue_for(session, trace));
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
        {"armtrace_counter_time", 1, 2, time_of_counter},
        {"armtrace_read", 3, 5, read_code},
        {"armtrace_disassemble", 2, 3, disassemble_at},
        {"armtrace_source_text", 2, 3, source_line},
        {"armtrace_ticket", 0, 1, ticket},
    };
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(functions); i++)
        status = register_session_function(session, functions[i].name, functions[i].least, functions[i].most,
                                           functions[i].function);
    return status;
}
