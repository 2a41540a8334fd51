// The Arrow C stream, and the functions that the Python package calls through ctypes to get one. No stream
// touches SQLite, so any thread may read it, even after the connection has closed.
#include "ext/arrow/batch_reader.h"
#include "ext/arrow/schema.h"
#include "ext/arrow/ticket.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

// What is behind an ArrowArrayStream.
struct stream_state {
    struct arrow_selection *selection;
    struct batch_reader *reader; // made at the first batch, since consumers often want only the schema
    bool has_ended;
    struct error error; // the stream stays failed
};

static int status_of(struct stream_state *state) {
    if (failed())
        error_take(&state->error);
    if (state->error.kind == ERROR_NONE)
        return 0;
    return state->error.kind == ERROR_MEMORY ? ENOMEM : EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    struct stream_state *state = stream->private_data;
    return schema_export(state->selection, schema) ? 0 : status_of(state);
}

static struct record_batch *next_batch(struct stream_state *state) {
    if (!state->reader)
        state->reader = batch_reader_new(state->selection);
    struct record_batch *batch = state->reader ? batch_reader_next(state->reader) : NULL;
    if (batch)
        return batch;
    batch_reader_free(state->reader);
    state->reader = NULL;
    state->has_ended = true;
    return NULL;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    struct stream_state *state = stream->private_data;
    *array = (struct ArrowArray){0};
    struct record_batch *batch = state->has_ended ? NULL : next_batch(state);
    if (!batch)
        return status_of(state);
    record_batch_export(batch, array);
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    struct stream_state *state = stream->private_data;
    return state->error.message;
}

static void release_stream(struct ArrowArrayStream *stream) {
    struct stream_state *state = stream->private_data;
    batch_reader_free(state->reader);
    selection_release(state->selection);
    free(state);
    stream->release = NULL;
}

// The ticket comes from the SQL function armtrace_ticket. On failure it gives NULL and writes the message.
EXPORTED struct arrow_selection *armtrace_arrow_select(int64_t ticket,
                                                       const struct selection_description *description,
                                                       char *message, size_t message_size) {
    struct trace *trace = ticket_claim(ticket);
    struct arrow_selection *selection = trace ? selection_new(trace, description) : NULL;
    if (selection)
        return selection;
    struct error error;
    error_take(&error);
    snprintf(message, message_size, "%s", error.message);
    return NULL;
}

EXPORTED void armtrace_arrow_release(struct arrow_selection *selection) {
    selection_release(selection);
}

// A new stream from the first row on, to be put in a Python capsule. NULL without memory.
EXPORTED struct ArrowArrayStream *armtrace_arrow_stream(struct arrow_selection *selection) {
    struct ArrowArrayStream *stream = NEW(struct ArrowArrayStream);
    struct stream_state *state = NEW(struct stream_state);
    if (!stream || !state) {
        free(stream);
        free(state);
        error_take(NULL);
        return NULL;
    }
    selection->references++;
    state->selection = selection;
    *stream = (struct ArrowArrayStream){
        .get_schema = get_schema,
        .get_next = get_next,
        .get_last_error = get_last_error,
        .release = release_stream,
        .private_data = state,
    };
    return stream;
}

// The capsule's destructor. One written in Python could not run while an exception is on its way.
EXPORTED void armtrace_arrow_destroy_capsule(void *capsule) {
    void *(*get_pointer)(void *capsule, const char *name) = dlsym(RTLD_DEFAULT, "PyCapsule_GetPointer");
    struct ArrowArrayStream *stream = get_pointer(capsule, "arrow_array_stream");
    if (stream->release)
        stream->release(stream);
    free(stream);
}
