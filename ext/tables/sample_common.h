// What the tables of ordinary samples share.
#pragma once

#include "decoder/sample/sample.h"
#include "ext/tables/common.h"

#define SAMPLES ((struct sample_batch *)batch)
#define PART_ROW const struct sample_part *row = &SAMPLES->parts.items[index]
#define OWNER (&SAMPLES->samples.items[row->sample])

static inline struct cell time_of_sample(const struct sample *sample) {
    return WHEN(sample_has(sample, SAMPLE_TIME), integer(sample->time));
}

// With a frequency and no period in the sample, the period is not known.
static inline struct cell period_of_sample(const struct sample *sample) {
    return WHEN(sample_has(sample, SAMPLE_PERIOD) || !(sample->event->flags & EVENT_FREQUENCY),
                word(sample->period));
}

#define SAMPLE_ID_COLUMN(X)                                                                                  \
    X(sample_id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(batch_id(batch, row->sample)),                 \
      "joins with sample.id")
