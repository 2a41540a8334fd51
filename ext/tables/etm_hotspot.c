#include "decoder/etm/a32.h"
#include "decoder/etm/flow.h"
#include "ext/query/common_filter.h"
#include "ext/query/select.h"
#include "ext/tables/all_tables.h"
#include "ext/tables/common.h"

// One instruction of a binary, at one of the places where it ran.
struct hotspot {
    struct place place;
    int64_t count, taken_count;
};

#define ROW const struct hotspot *row = LIST_ROW(struct hotspot)
// clang-format off
#define COLUMNS(X) \
    WHERE_COLUMNS(X, , row->place) \
    X(count, INTEGER, 0, integer(row->count), "how often it ran, in all processes") \
    X(taken_count, INTEGER, 0, integer(row->taken_count), "how often it branched")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {PART_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

// The rows so far, and how to find one.
struct counter {
    struct list_batch *list;
    struct map row_numbers; // plus one, by a hash of the code and the address
};

// The same for copies of a binary that have one build id.
static uint64_t code_identity(struct place place) {
    const struct mapped_file *file = place.mapping->region.file;
    return file->build_id_text ? hash_text(file->build_id_text) : (uintptr_t)file->binary;
}

static struct hotspot *hotspot_for(struct counter *counter, uint64_t key, struct place place) {
    struct list_batch *list = counter->list;
    size_t number = map_number(&counter->row_numbers, key);
    if (!number) {
        number = list->batch.count + 1;
        if (!list_add(list, (struct hotspot){.place = place}) ||
            !map_put_number(&counter->row_numbers, key, number))
            return NULL;
    }
    return (struct hotspot *)list->rows.items + (number - 1);
}

static size_t thumb_size_at(struct place place) {
    uint8_t halfword[2] = {0};
    struct code_span span = code_span_at(place, MOMENT_FIRST);
    code_span_read(&span, place.pc, halfword, sizeof halfword);
    return t32_size(halfword[1]);
}

// Spares a query for a few functions from counting the instructions of all others.
static bool is_in_unwanted_function(const struct request *request, struct place first, uint64_t last_pc) {
    FOR_EACH_TEST (test, &request->filter) {
        if (tested_column(&request->filter, test)->read != read_column_symbol)
            continue;
        struct cell symbol = symbol_of(first);
        if (symbol.present && !test_accepts(test, symbol))
            return cells_are_equal(symbol, symbol_of(place_in(first.mapping, last_pc)));
    }
    return false;
}

static bool count_block(void *context, const struct cell *cells) {
    enum { MAPPING, PC, LAST_PC, INSTRUCTIONS, COUNT, TAKEN };
    struct counter *counter = context;
    struct place place = trace_place(counter->list->request->trace, cells[MAPPING], cells[PC]);
    if (!place.mapping ||
        is_in_unwanted_function(counter->list->request, place, (uint64_t)cells[LAST_PC].value))
        return !failed();
    struct location location = place_location(place);
    uint64_t code = code_identity(place), bias = location.binary ? place.pc - location.address : 0;
    bool has_short_ones =
        (uint64_t)cells[LAST_PC].value - place.pc != 4 * (uint64_t)(cells[INSTRUCTIONS].value - 1);
    for (int64_t left = cells[INSTRUCTIONS].value; left > 0; left--) {
        struct hotspot *hotspot = hotspot_for(counter, hash_mix(hash_mix(0, code), place.pc - bias), place);
        if (!hotspot)
            return false;
        hotspot->count += cells[COUNT].value;
        hotspot->taken_count += left == 1 ? cells[TAKEN].value : 0;
        place.pc += has_short_ones ? thumb_size_at(place) : 4;
    }
    return true;
}

static bool fill(struct list_batch *list) {
    static const char *const names[] = {"mapping_id", "pc",          "last_pc", "instructions",
                                        "count",      "taken_count", NULL};
    if (list->step > 0)
        return false;
    struct trace_part part;
    struct request blocks;
    struct counter counter = {.list = list};
    bool is_good = trace_part_from_parameters(&part, list->request) &&
                   request_part(&blocks, &part, &etm_block_table) &&
                   select_each(&blocks, names, count_block, &counter);
    map_free(&counter.row_numbers);
    trace_part_free(&part);
    return is_good;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table etm_hotspot_table = {
    .name = "etm_hotspot",
    .description =
        "one row per distinct instruction of a binary; pc and mapping_id are one of the places where it ran",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
