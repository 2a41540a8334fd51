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

// clang-format off
#define OWNER_COLUMNS(X) \
    X(time_ns, INTEGER, VARIED | JOINED_ON | IS_TIME, time_of_sample(OWNER), "the sample's time") \
    X(cpu, INTEGER, 0, known(OWNER->who.cpu), "the sample's CPU") \
    X(pid, INTEGER, 0, known(OWNER->who.pid), "the sample's process") \
    X(tid, INTEGER, 0, known(OWNER->who.tid), "the sample's thread") \
    X(comm, TEXT, 0, text(OWNER->who.comm), "that thread's name at the time") \
    X(event, TEXT, 0, text(OWNER->event->name), "the sample's event") \
    X(period, INTEGER, 0, period_of_sample(OWNER), "the sample's period")
// clang-format on
