// The structs of the Arrow C data and stream interfaces. Their layout is fixed by Arrow's specification.
#pragma once

#include <stdint.h>

enum { ARROW_FLAG_NULLABLE = 2 };

// A type, with its name as a field.
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema); // NULL once released or moved
    void *private_data;
};

// Values. A consumer may move any child out, and release it later on any thread.
struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array); // NULL once released or moved
    void *private_data;
};

// Record batches of one schema. The functions return 0 or an errno value.
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};
