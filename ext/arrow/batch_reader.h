// Reads a selection's rows as record batches, in the table's order.
#pragma once

#include "ext/arrow/record_batch.h"

// The selection must outlive it.
struct batch_reader *batch_reader_new(const struct arrow_selection *selection);
// Never an empty batch. NULL at the end and on failure.
struct record_batch *batch_reader_next(struct batch_reader *reader);
void batch_reader_free(struct batch_reader *reader);
