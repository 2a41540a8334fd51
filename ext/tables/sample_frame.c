#include "ext/tables/sample_common.h"

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(depth, INTEGER, 0, integer(row->index), \
      "0 for the innermost frame; outer ones hold return addresses") \
    X(mode, TEXT, 0, text(cpu_mode_name(row->detail)), "as in sample") \
    WHERE_COLUMNS(X, , sample_place(SAMPLES, OWNER, row->value, row->detail))
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_frame_table = {
    .name = "sample_frame",
    .description = "one row per frame of a sample's call chain",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_FRAMES,
};
