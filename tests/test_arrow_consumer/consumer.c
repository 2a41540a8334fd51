// Loads the armtrace.so beside it, and adds arrow_text(ticket, table, column, ...), which gives each row of
// an Arrow stream as a line with tabs between its values.
#include "ext/arrow/abi.h"
#include "ext/arrow/selection.h"

#include <dlfcn.h>
#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT1

enum { TICKET, TABLE, FIRST_COLUMN, MOST_COLUMNS = 16 };

static struct arrow_selection *(*select_rows)(int64_t, const struct selection_description *, char *, size_t);
static struct ArrowArrayStream *(*open_stream)(struct arrow_selection *);
static void (*release_rows)(struct arrow_selection *);

static void print_string(sqlite3_str *text, const struct ArrowArray *strings, int64_t index, bool as_hex) {
    const int32_t *offsets = strings->buffers[1];
    const unsigned char *bytes = strings->buffers[2];
    for (int32_t at = offsets[index]; at < offsets[index + 1]; at++)
        sqlite3_str_appendf(text, as_hex ? "%02X" : "%c", bytes[at]);
}

static void print_value(sqlite3_str *text, const char *format, const struct ArrowArray *column, int64_t row) {
    const uint8_t *validity = column->buffers[0];
    if (validity && !(validity[row / 8] >> row % 8 & 1))
        sqlite3_str_appendall(text, "NULL");
    else if (column->dictionary)
        print_string(text, column->dictionary, ((const int32_t *)column->buffers[1])[row], false);
    else if (*format == 'z')
        print_string(text, column, row, true);
    else
        sqlite3_str_appendf(text, "%lld", ((const long long *)column->buffers[1])[row]);
}

// Moves the columns out and releases their parent first, as a consumer may.
static void print_batch(sqlite3_str *text, const struct ArrowSchema *schema, struct ArrowArray *batch) {
    struct ArrowArray columns[MOST_COLUMNS] = {0};
    int64_t count = batch->n_children;
    for (int64_t i = 0; i < count; i++) {
        columns[i] = *batch->children[i];
        batch->children[i]->release = NULL;
    }
    batch->release(batch);
    for (int64_t row = 0; row < columns[0].length; row++) {
        for (int64_t i = 0; i < count; i++) {
            print_value(text, schema->children[i]->format, &columns[i], row);
            sqlite3_str_appendall(text, i + 1 < count ? "\t" : "\n");
        }
    }
    for (int64_t i = 0; i < count; i++)
        columns[i].release(&columns[i]);
}

static int print_stream(sqlite3_str *text, struct ArrowArrayStream *stream) {
    struct ArrowSchema schema;
    int status = stream->get_schema(stream, &schema);
    if (status)
        return status;
    for (;;) {
        struct ArrowArray batch;
        status = stream->get_next(stream, &batch);
        if (status || !batch.release)
            break;
        print_batch(text, &schema, &batch);
    }
    schema.release(&schema);
    return status;
}

static void give_rows(sqlite3_context *context, struct ArrowArrayStream *stream) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    if (print_stream(text, stream))
        sqlite3_result_error(context, stream->get_last_error(stream), -1);
    else if (sqlite3_str_errcode(text))
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_text(context, sqlite3_str_value(text), -1, SQLITE_TRANSIENT);
    sqlite3_free(sqlite3_str_finish(text));
    stream->release(stream);
    free(stream);
}

static void arrow_text(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const char *names[FIRST_COLUMN + MOST_COLUMNS] = {0};
    for (int i = TABLE; i < count; i++)
        names[i] = (const char *)sqlite3_value_text(arguments[i]);
    struct selection_description description = {.table = names[TABLE],
                                                .columns = names + FIRST_COLUMN,
                                                .column_count = (size_t)(count - FIRST_COLUMN)};
    char message[256];
    struct arrow_selection *rows =
        select_rows(sqlite3_value_int64(arguments[TICKET]), &description, message, sizeof message);
    if (!rows) {
        sqlite3_result_error(context, message, -1);
        return;
    }
    struct ArrowArrayStream *stream = open_stream(rows);
    release_rows(rows);
    if (stream)
        give_rows(context, stream);
    else
        sqlite3_result_error_nomem(context);
}

__attribute__((visibility("default"))) int sqlite3_consumer_init(sqlite3 *connection, char **message,
                                                                 const sqlite3_api_routines *api) {
    SQLITE_EXTENSION_INIT2(api)
    Dl_info own;
    dladdr(&select_rows, &own);
    char path[4096];
    sqlite3_snprintf(sizeof path, path, "%.*s/armtrace.so",
                     (int)(strrchr(own.dli_fname, '/') - own.dli_fname), own.dli_fname);
    int status = sqlite3_load_extension(connection, path, NULL, message);
    if (status != SQLITE_OK)
        return status;
    void *library = dlopen(path, RTLD_NOW);
    select_rows = dlsym(library, "armtrace_arrow_select");
    open_stream = dlsym(library, "armtrace_arrow_stream");
    release_rows = dlsym(library, "armtrace_arrow_release");
    return sqlite3_create_function(connection, "arrow_text", -1, SQLITE_UTF8, NULL, arrow_text, NULL, NULL);
}
