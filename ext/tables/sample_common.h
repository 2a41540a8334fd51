// What the tables of ordinary samples share.
#pragma once

#include "decoder/sample/sample.h"
#include "ext/tables/common.h"

#define SAMPLES ((struct sample_batch *)batch)
#define PART_ROW const struct sample_part *row = &SAMPLES->parts.items[index]
#define OWNER (&SAMPLES->samples.items[row->sample])

static inline uint64_t sample_word(struct batch *batch, size_t offset) {
    return load_u64(SAMPLES->bytes.items + offset);
}

#define SAMPLE_ID_COLUMN(X)                                                                                  \
    X(sample_id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(batch_id(batch, row->sample)),                 \
      "joins with sample.id")
