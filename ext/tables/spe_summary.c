#include "ext/tables/spe_common.h"
#include "ext/tables/summary.h"

// The carrier of the counts by event: which events happened, and above those, which the record tells of.
enum { KNOWN_SHIFT = 32 };

static struct cell events_of(const struct spe_batch *batch, const struct spe_record *record) {
    uint64_t known_bits = known_events(batch, record);
    return word((known_bits ? record->events & known_bits : 0) | known_bits << KNOWN_SHIFT);
}

static struct cell data_page_of(const struct spe_record *record) {
    return WHEN(record->present & HAS_ADDRESS << ADDRESS_DATA,
                integer((int64_t)spe_virtual_address(record->addresses[ADDRESS_DATA]) & -DATA_PAGE_SIZE));
}

static struct cell times_period(const struct spe_batch *batch, struct cell amount) {
    return WHEN(amount.present && batch->period, word((uint64_t)amount.value * batch->period));
}

#define ROW const struct spe_record *row = &SPE->records.items[index]
// clang-format off
#define COLUMNS(X) \
    X(data_page, INTEGER, JOINED_ON, data_page_of(row), "the address accessed, rounded down to 4 KB") \
    X(latency, INTEGER, 0, latency_of(row, COUNTER_TOTAL), "each record's total_latency, for a histogram") \
    X(total_latency, INTEGER, MEASURE, latency_of(row, COUNTER_TOTAL), "measure: the sum of total_latency")

#define LATE_MEASURES(X) \
    X(issue_latency, INTEGER, MEASURE, latency_of(row, COUNTER_ISSUE), "measure: the sum of issue_latency") \
    X(translation_latency, INTEGER, MEASURE, latency_of(row, COUNTER_TRANSLATION), \
      "measure: the sum of translation_latency") \
    X(estimated_latency, INTEGER, MEASURE, times_period(SPE, latency_of(row, COUNTER_TOTAL)), \
      "measure: the sum of total_latency times the period")

#define SCALE(X) \
    X(operations, INTEGER, MEASURE, times_period(SPE, integer(1)), \
      "measure: the sum of the periods, which estimates how many operations ran")

#define DEFINE_EVENT(event, bit, text) \
    static struct cell derive_##event(struct cell events) { \
        return integer_if(events.value >> (KNOWN_SHIFT + (bit)) & 1, events.value >> (bit) & 1); \
    }
#define EVENT_MEASURES(event, bit, text) \
    {.name = #event "_samples", .description = "measure: records in which it " text, \
     .flags = MEASURE, .derive = derive_##event}, \
    {.name = #event "_estimate", .description = "measure: the same, times the period", \
     .flags = MEASURE | SCALED, .derive = derive_##event},

COLUMNS(DEFINE_READER)
LATE_MEASURES(DEFINE_READER)
SCALE(DEFINE_READER)
DEFINE_READER(events, INTEGER, 0, events_of(SPE, row), "")
SPE_EVENTS(DEFINE_EVENT)

static const struct column own_columns[] = {
    COLUMNS(DESCRIBE_COLUMN)
    ROW_COUNT_MEASURE(samples, "measure: records, retired or not"),
    SCALE(DESCRIBE_COLUMN)
    LATE_MEASURES(DESCRIBE_COLUMN)
    SPE_EVENTS(EVENT_MEASURES)
};
// clang-format on

static const struct column carrier = {.read = read_column_events, .read_many = read_many_events};

static bool complete(void) {
    // SQLite says which of a table's first 63 columns a query uses, which leaves no room for the rarest
    // events.
    // clang-format off
    static const char *const borrowed[] = {
        "operation", "subclass", "data_source", "data_symbol", "data_symbol_offset", "data_type", "data_field",
        "data_field_offset", "data_mapping", "cache_line", "cache_line_id", "latency_saturated", "atomic",
        "exclusive", "conditional", "indirect", "sve", "retired", "l1d_access", "l1d_refill", "tlb_access",
        "tlb_walk", "not_taken", "mispredicted", "llc_access", "llc_miss", "remote_access", "exception",
        "misaligned", "partial_predicate", "empty_predicate", "l2d_access", "l2d_miss", "cache_modified",
        "recently_fetched", "snooped", NULL};
    // clang-format on
    static struct column columns[MAX_COLUMNS];
    return summary_complete(&(struct summary_plan){.table = &spe_summary_table,
                                                   .columns = columns,
                                                   .base = &spe_record_table,
                                                   .borrowed = borrowed,
                                                   .own = own_columns,
                                                   .own_count = COUNT_OF(own_columns),
                                                   .scale = "operations"});
}

struct table spe_summary_table = {
    .name = "spe_summary",
    .description = "SPE records, added up for each combination of the dimensions that a query mentions",
    .carrier = &carrier,
    .complete = complete,
};
