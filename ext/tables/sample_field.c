#include "ext/tables/sample_common.h"

static struct cell value_of(struct batch *batch, const struct sample_part *row) {
    struct reader content = field_content(row->field, sample_raw_data(SAMPLES, OWNER));
    batch->scratch.count = 0;
    if (content.overrun)
        return NO_VALUE;
    if (row->field->shape == FIELD_NUMBER)
        return integer(read_field_number(row->field, &content));
    return SCRATCH_TEXT(batch, format_field(row->field, content, &batch->scratch));
}

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(name, TEXT, 0, text(row->field->name), "as in the tracepoint's format, such as next_pid") \
    X(value, ANY, TRANSIENT, value_of(batch, row), "an integer, a string, or an array of integers as JSON text") \
    OWNER_COLUMNS(X) \
    FILE_COLUMN(X, recording_of_samples(SAMPLES))
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_field_table = {
    .name = "sample_field",
    .description = "one row per field of a tracepoint's sample",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_FIELDS,
};
