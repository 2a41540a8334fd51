#include "ext/tables/sample_common.h"

static struct cell id_of(struct batch *batch, const struct sample_part *row) {
    return WHEN(row->counter_id_offset, word(sample_word(SAMPLES, row->counter_id_offset)));
}

// Without ids, only the group's leader is known.
static struct cell event_of(struct batch *batch, const struct sample_part *row) {
    struct cell id = id_of(batch, row);
    if (!id.present)
        return WHEN(row->index == 0, text(OWNER->event->name));
    const struct event *event = map_get(&recording_of_samples(SAMPLES)->event_by_id, (uint64_t)id.value);
    return WHEN(event, text(event->name));
}

static struct cell time_of(struct batch *batch, const struct sample_part *row, uint64_t which) {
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
    X(counter_id, INTEGER, 0, id_of(batch, row), \
      "tells one event's totals on different CPUs or threads apart") \
    X(enabled_ns, INTEGER, VARIED, time_of(batch, row, FORMAT_ENABLED), "how long it had been enabled") \
    X(running_ns, INTEGER, VARIED, time_of(batch, row, FORMAT_RUNNING), "how long it had been counting")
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
