// For the tables that go through a trace's binaries.
#pragma once

#include "ext/tables/common.h"

// Whether a row with that value in the named column can pass the query's filter.
static inline bool request_accepts(const struct request *request, const char *column, struct cell value) {
    int number = 0;
    while (strcmp(request->table->columns[number].name, column) != 0)
        number++;
    return filter_accepts(&request->filter, number, value);
}

// Moves `at[0]` past the next binary that has code and that the filter on the `binary` column accepts, so
// that no other is opened. NULL after the last.
static inline struct binary *next_binary(struct list_batch *list) {
    const struct binaries *binaries = &list->request->trace->binaries;
    while (list->at[0] < binaries->list.count) {
        struct binary *binary = binaries->list.items[list->at[0]++];
        if (binary->file->kind != FILE_NONE && binary->file->executable &&
            request_accepts(list->request, "binary", text(binary->file->path)))
            return binary;
    }
    return NULL;
}

static inline struct binary *current_binary(const struct batch *batch) {
    const struct list_batch *list = (const struct list_batch *)batch;
    return list->request->trace->binaries.list.items[list->at[0] - 1];
}
