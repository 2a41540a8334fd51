#include "ext/tables/sample_common.h"
#include "ext/tables/summary.h"

enum { CACHE_LINE_SIZE = 64 };

// A column of the plain table, which the measures add up.
static struct cell plain(int column, struct batch *batch, size_t row) {
    return sample_table.columns[column].read(batch, row);
}

static struct { int period, weight, data_address; } plain_columns;

static struct cell data_address_within(struct batch *batch, size_t row, int64_t size) {
    struct cell address = plain(plain_columns.data_address, batch, row);
    return integer_if(address.present, address.value & -size);
}

static struct cell period_or_one(struct batch *batch, size_t row) {
    struct cell period = plain(plain_columns.period, batch, row);
    return period.present ? period : integer(1);
}

#define ROW size_t row = index
// clang-format off
#define COLUMNS(X) \
    X(data_page, INTEGER, JOINED_ON, data_address_within(batch, row, DATA_PAGE_SIZE), \
      "the address accessed, rounded down to 4 KB") \
    X(cache_line, INTEGER, JOINED_ON, data_address_within(batch, row, CACHE_LINE_SIZE), \
      "the same, rounded down to 64 bytes") \
    X(period, INTEGER, MEASURE, period_or_one(batch, row), \
      "measure: the sum of the periods, which estimates the events; 1 for a sample without one") \
    X(weight, INTEGER, MEASURE, plain(plain_columns.weight, batch, row), "measure: the sum of the weights")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column own_columns[] = {COLUMNS(DESCRIBE_COLUMN)
                                                ROW_COUNT_MEASURE(samples, "measure: samples")};

static bool complete(void) {
    static const char *const borrowed[] = {"event",
                                           "mode",
                                           "cgroup",
                                           "stack",
                                           "chain_end",
                                           "data_symbol",
                                           "data_symbol_offset",
                                           "data_type",
                                           "data_field",
                                           "data_field_offset",
                                           "data_mapping",
                                           "memory_level",
                                           NULL};
    static struct column columns[MAX_COLUMNS];
    plain_columns.period = table_column_named(&sample_table, "period");
    plain_columns.weight = table_column_named(&sample_table, "weight");
    plain_columns.data_address = table_column_named(&sample_table, "data_address");
    return summary_complete(&(struct summary_plan){.table = &sample_summary_table,
                                                   .columns = columns,
                                                   .base = &sample_table,
                                                   .borrowed = borrowed,
                                                   .own = own_columns,
                                                   .own_count = COUNT_OF(own_columns)});
}

struct table sample_summary_table = {
    .name = "sample_summary",
    .description = "ordinary samples, added up for each combination of the dimensions that a query mentions",
    .complete = complete,
};
