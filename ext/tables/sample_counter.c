#include "ext/tables/sample_common.h"

static struct cell event_of(struct batch *batch, const struct sample_part *row) {
    const struct event *event =
        row->offset ? map_get(&batch->stream->input->recording->event_by_id, sample_word(batch, row->offset))
        : row->index == 0 ? OWNER->event
                          : NULL;
    return WHEN(event, text(event->name));
}

static struct cell time_of(struct batch *batch, const struct sample_part *row, int which) {
    uint64_t time;
    return WHEN(sample_counter_time(SAMPLES, OWNER, which, &time), word(time));
}

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(position, INTEGER, 0, integer(row->index), "its place in the group") \
    X(event, TEXT, 0, event_of(batch, row), "the counted event's name") \
    X(value, INTEGER, VARIED, word(row->value), "the running total") \
    X(counter_id, INTEGER, 0, WHEN(row->offset, word(sample_word(batch, row->offset))), \
      "tells one event's totals on different CPUs or threads apart") \
    X(enabled_ns, INTEGER, VARIED, time_of(batch, row, 0), "how long it had been enabled") \
    X(running_ns, INTEGER, VARIED, time_of(batch, row, 1), "how long it had been counting")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_counter_table = {
    .name = "sample_counter",
    .description = "one row per counter that a sample read",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_COUNTERS,
};
