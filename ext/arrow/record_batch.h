// Turns rows into Arrow record batches of a bounded size.
#pragma once

#include "ext/arrow/abi.h"
#include "ext/arrow/selection.h"

struct record_batch *record_batch_new(const struct arrow_selection *selection, size_t expected_rows);
// Takes those rows from the front of `part` that pass the filter, which may be NULL, until the batch is full.
bool record_batch_add(struct record_batch *batch, const struct filter *filter, struct part *part);
bool record_batch_is_full(const struct record_batch *batch);
size_t record_batch_rows(const struct record_batch *batch);
// Gives the batch to the array, which then needs neither the selection nor the trace.
void record_batch_export(struct record_batch *batch, struct ArrowArray *array);
// Only for a batch that was not exported.
void record_batch_free(struct record_batch *batch);
