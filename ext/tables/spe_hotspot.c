#include "ext/query/counted.h"
#include "ext/tables/spe_common.h"

enum { KEY_PLACE = KEY_PROCESS + 1 };

static struct cell is_from(const struct spe_batch *batch, const struct spe_record *record,
                           enum data_source source) {
    bool can_tell =
        batch->core && batch->core->data_sources != SOURCES_UNKNOWN && record->present & HAS_SOURCE;
    return WHEN(can_tell, flag(spe_data_source(batch, record) == (int)source));
}

// Each is SUM(column, what a record adds, description).
#define EVENT_SUM(name, bit, description)                                                                    \
    SUM(name, event_of(SPE, row, bit), "samples in which it " description)
#define SOURCE_SUM(name)                                                                                     \
    SUM(source_##name, is_from(SPE, row, DATA_SOURCE_##name), "loads whose data_source is " #name)
// clang-format off
#define SUMS \
    SUM(total_latency, latency_of(row, COUNTER_TOTAL), "sum of total_latency") \
    SUM(issue_latency, latency_of(row, COUNTER_ISSUE), "sum of issue_latency") \
    SUM(translation_latency, latency_of(row, COUNTER_TRANSLATION), "sum of translation_latency") \
    SUM(latency_saturated, is_saturated(row), "samples with a saturated counter") \
    SPE_EVENTS(EVENT_SUM) \
    DATA_SOURCES(SOURCE_SUM) \
    SUM(operations, integer_if(SPE->period, (int64_t)SPE->period), "sum of period")
// clang-format on

// clang-format off
#define ROW const struct spe_record *row = &SPE->records.items[index]
#define DIMENSIONS(X) \
    X(key_process, INTEGER, 0, process_key(batch, &spe_thread_span(SPE, row)->who, (uint8_t)spe_operation(row)), "") \
    PLACE_KEYS(X, key_, spe_place(SPE, row, ADDRESS_PC))
DIMENSIONS(DEFINE_READER)

#define SUM(name, value, description) DEFINE_READER(one_##name, INTEGER, 0, value, description)
SUMS
#undef SUM
#undef ROW

#define SUM(name, value, description) SUM_##name,
enum { SUMS };
#undef SUM

#define SUM(column, value, description) \
    {.name = #column, .read = read_column_one_##column, .read_many = read_many_one_##column},
static const struct column measures[] = {SUMS};
#undef SUM
// clang-format on

static struct row_source *open(const struct request *request) {
    static const struct column dimensions[] = {DIMENSIONS(DESCRIBE_COLUMN)};
    static const struct counted hotspots = {.base = &spe_record_table,
                                            .dimensions = dimensions,
                                            .dimension_count = COUNT_OF(dimensions),
                                            .measures = measures,
                                            .measure_count = COUNT_OF(measures)};
    return counted_source(request, &hotspots);
}

#define ROW const uint64_t *row = batch_tuple(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, counted_pid(row), "process") \
    WHERE_COLUMNS(X, , counted_place(batch, row, KEY_PLACE)) \
    X(operation, TEXT, 0, text(spe_operation_name((int8_t)counted_own_byte(row))), \
      "load, store, branch or other") \
    X(samples, INTEGER, 0, counted_rows(batch, row), "records, retired or not") \
    X(file, TEXT, 0, counted_file(batch, row), "the recording's path")
// clang-format on

COLUMNS(DEFINE_READER)
#define SUM(name, value, description)                                                                        \
    DEFINE_READER(name, INTEGER, 0, counted_sum(batch, row, SUM_##name), description)
SUMS
#undef SUM

#define SUM(name, value, description) DESCRIBE_COLUMN(name, INTEGER, 0, value, description)
    static const struct column columns[] = {COUNTED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN) SUMS};

const struct table spe_hotspot_table = {
    .name = "spe_hotspot",
    .description = "one row per distinct sampled instruction of a process",
    TABLE_COLUMNS(columns),
    .source = &spe_source,
    .size = TABLE_LARGE,
    .open = open,
};
