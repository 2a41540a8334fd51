#include "ext/tables/spe_common.h"
#include "ext/tables/type_columns.h"
#include <inttypes.h>

// The carrier of the late columns: event bits, which of them are known, and the operation type.
enum { KNOWN_SHIFT = 26, SUBCLASS_SHIFT = 52, CLASS_SHIFT = 60, NO_CLASS = 3 };

static struct cell traits_of(const struct spe_batch *batch, const struct spe_record *record) {
    uint64_t known_bits = bits_of(known_events(batch, record), KNOWN_SHIFT - 1, 0);
    uint64_t type = record->present & HAS_OPERATION
                        ? (uint64_t)record->operation_class << 8 | record->subclass
                        : NO_CLASS << 8;
    return word((known_bits ? record->events & known_bits : 0) | known_bits << KNOWN_SHIFT |
                type << SUBCLASS_SHIFT);
}

static struct cell subclass_field(struct cell traits, enum spe_subclass_field field) {
    return known(spe_subclass_field((unsigned)(traits.value >> CLASS_SHIFT),
                                    (uint8_t)(traits.value >> SUBCLASS_SHIFT), field));
}

static bool has_address(const struct spe_record *record, enum spe_address which) {
    return record->present & (uint32_t)HAS_ADDRESS << which;
}

static struct cell virtual_address(const struct spe_record *record, enum spe_address which) {
    return WHEN(has_address(record, which), word(spe_virtual_address(record->addresses[which])));
}

static struct cell address_bits(const struct spe_record *record, enum spe_address which, unsigned high,
                                unsigned low) {
    return WHEN(has_address(record, which), word(bits_of(record->addresses[which], high, low)));
}

static struct cell security_of(const struct spe_record *record, enum spe_address which) {
    return WHEN(has_address(record, which), text(spe_security_name(record->addresses[which])));
}

static const struct who *who_of(struct spe_batch *batch, const struct spe_record *record) {
    struct who *who = &spe_thread_span(batch, record)->who;
    who->el = spe_level_of(record);
    return who;
}

static struct cell time_of(const struct spe_record *record) {
    return WHEN(record->present & HAS_TIME, integer(record->time));
}

static bool write_extras(struct spe_batch *batch, size_t row, enum spe_packet_type type) {
    byte_vector *json = &batch->batch.scratch;
    const struct spe_extra *extras = batch->extras.items;
    for (size_t at = PARTITION_POINT(i, 0, batch->extras.count, extras[i].record < row);
         at < batch->extras.count && extras[at].record == row; at++)
        if (extras[at].packet.type == type &&
            !bytes_format(json, "%c\"%d\":%" PRId64, json->count ? ',' : '{', extras[at].packet.index,
                          (int64_t)extras[at].packet.value))
            return false;
    return json->count && bytes_append(json, "}", 1);
}

#define DEFINE_DERIVED(name, value)                                                                          \
    static struct cell derive_##name(struct cell traits) {                                                   \
        return value;                                                                                        \
    }                                                                                                        \
    DEFINE_READER(name, INTEGER, 0, derive_##name(traits_of(SPE, row)), "")
#define DESCRIBE_DERIVED(name, description)                                                                  \
    {#name, description, COLUMN_INTEGER, 0, read_column_##name, read_many_##name, derive_##name},

#define DEFINE_EVENT(name, bit, description)                                                                 \
    DEFINE_DERIVED(name, integer_if(traits.value >> (KNOWN_SHIFT + (bit)) & 1, traits.value >> (bit)&1))
#define DESCRIBE_EVENT(name, bit, description) DESCRIBE_DERIVED(name, "1 if it " description)
#define DEFINE_SUBCLASS(name, field, description)                                                            \
    DEFINE_DERIVED(name, subclass_field(traits, SUBCLASS_##field))
#define DESCRIBE_SUBCLASS(name, field, description) DESCRIBE_DERIVED(name, description)

// clang-format off
#define SUBCLASS_FIELDS(X) \
    X(conditional, CONDITIONAL, "1 for a conditional branch, select or compare") \
    X(indirect, INDIRECT, "1 for an indirect branch") \
    X(call, CALL, "1 for a call; NULL on cores that do not tell calls and returns apart") \
    X(return, RETURN, "1 for a return") \
    X(atomic, ATOMIC, "1 for an atomic access") \
    X(exclusive, EXCLUSIVE, "1 for an exclusive access") \
    X(acquire_release, ACQUIRE_RELEASE, "1 for an access with acquire or release semantics") \
    X(simd, SIMD, "1 for Advanced SIMD, or an access with SIMD and FP registers") \
    X(floating_point, FLOATING_POINT, "1 for floating-point arithmetic") \
    X(sve, SVE, "1 for SVE, or an access with SVE or SME registers") \
    X(sme, SME, "1 for SME arithmetic") \
    X(predicated, PREDICATED, "1 for a predicated SVE operation") \
    X(gather_scatter, GATHER_SCATTER, "1 for an SVE gather or scatter") \
    X(vector_bits, VECTOR_BITS, "effective SVE vector length; NULL above 2048") \
    X(tile_bits, TILE_BITS, "SME tile size; NULL for the whole array") \
    X(memory_tags, MEMORY_TAGS, "1 for an access to MTE allocation tags") \
    X(memory_copy, MEMORY_COPY, "1 for a memory copy instruction") \
    X(memory_set, MEMORY_SET, "1 for a memory set instruction") \
    X(system_register, SYSTEM_REGISTER, "1 for a system register access turned into a memory access") \
    X(gcs, GCS, "1 if it accesses the guarded control stack") \
    X(gcs_by_branch, GCS_BY_BRANCH, "1 if a call or return caused that access")
// clang-format on

#define ROW const struct spe_record *row = &SPE->records.items[index]
// clang-format off
#define COLUMNS(X) \
    X(id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(batch_id(batch, (uint32_t)index)), \
      "rises in order within a stream") \
    WHO_COLUMNS(X, who_of(SPE, row), time_of(row)) \
    WHERE_COLUMNS(X, , spe_place(SPE, row, ADDRESS_PC)) \
    X(operation, TEXT, 0, text(spe_operation_name(spe_operation(row))), "load, store, branch or other") \
    X(subclass, TEXT, 0, WHEN(row->present & HAS_OPERATION, text(spe_subclass_name(row->operation_class, row->subclass))), \
      "such as general, extended, simd, sve or memory_copy") \
    X(subclass_raw, INTEGER, 0, WHEN(row->present & HAS_OPERATION, integer(row->subclass)), \
      "the operation type's payload") \
    X(total_latency, INTEGER, 0, latency_of(row, COUNTER_TOTAL), "cycles from dispatch to completion") \
    X(issue_latency, INTEGER, 0, latency_of(row, COUNTER_ISSUE), "cycles waiting to issue") \
    X(translation_latency, INTEGER, 0, latency_of(row, COUNTER_TRANSLATION), "cycles waiting for the MMU") \
    X(alternate_issue_latency, INTEGER, 0, latency_of(row, COUNTER_ALTERNATE_ISSUE), \
      "issue latency on another clock, such as an SME unit's") \
    X(latency_saturated, INTEGER, 0, is_saturated(row), "1 if a counter is at 4095 or 65535") \
    X(data_address, INTEGER, VARIED | JOINED_ON, virtual_address(row, ADDRESS_DATA), \
      "virtual address accessed, without its tag") \
    X(cache_line, INTEGER, VARIED | JOINED_ON, WHEN(has_address(row, ADDRESS_DATA), integer(virtual_address(row, ADDRESS_DATA).value & -SPE_CACHE_LINE_SIZE)), \
      "that address, rounded down to 64 bytes") \
    X(cache_line_id, INTEGER, VARIED | JOINED_ON, spe_cache_line_id(SPE, row), \
      "the same for one line of memory in all processes that share it, and different for all others") \
    X(data_tag, INTEGER, 0, address_bits(row, ADDRESS_DATA, 63, 56), "the pointer's top byte") \
    X(data_physical_address, INTEGER, VARIED | JOINED_ON, address_bits(row, ADDRESS_PHYSICAL, 55, 0), \
      "physical address accessed") \
    X(data_physical_tag, INTEGER, 0, address_bits(row, ADDRESS_PHYSICAL, 59, 56), \
      "the physical address tag") \
    X(data_tag_checked, INTEGER, 0, address_bits(row, ADDRESS_PHYSICAL, 62, 62), \
      "1 if the access was tag-checked") \
    X(data_security, TEXT, 0, security_of(row, ADDRESS_PHYSICAL), "the physical address space") \
    X(data_symbol, TEXT, JOINED_ON, text(location_symbol_name(spe_data_location(SPE, row))), "the variable accessed") \
    DATA_FIELD_COLUMNS(X, spe_data_field(SPE, row), spe_data_location(SPE, row)) \
    X(data_mapping, TEXT, 0, binary_of(spe_place(SPE, row, ADDRESS_DATA)), \
      "the name of the mapping accessed, such as [heap]") \
    X(data_source, TEXT, 0, text(spe_data_source_name(spe_data_source(SPE, row))), \
      "where a load was served, such as l1d, l2 or dram; by the CPU's MIDR") \
    X(data_source_raw, INTEGER, 0, WHEN(row->present & HAS_SOURCE, integer(row->source)), \
      "the data source packet's value") \
    X(target_pc, INTEGER, 0, virtual_address(row, ADDRESS_TARGET), "a branch's target") \
    X(target_symbol, TEXT, 0, symbol_of(spe_place(SPE, row, ADDRESS_TARGET)), "the function there") \
    X(target_el, INTEGER, 0, address_bits(row, ADDRESS_TARGET, 62, 61), "the exception level there") \
    X(previous_target_pc, INTEGER, 0, virtual_address(row, ADDRESS_PREVIOUS_TARGET), \
      "the target of the last taken branch before it") \
    X(security, TEXT, 0, security_of(row, ADDRESS_PC), "secure, nonsecure or realm") \
    X(context_el1, INTEGER, 0, WHEN(row->present & HAS_CONTEXT, integer(row->contexts[0])), \
      "CONTEXTIDR_EL1") \
    X(context_el2, INTEGER, 0, WHEN(row->present & HAS_CONTEXT_EL2, integer(row->contexts[1])), \
      "CONTEXTIDR_EL2") \
    X(timestamp, INTEGER, VARIED, WHEN(row->present & HAS_TIMESTAMP, word(row->timestamp)), \
      "the raw counter") \
    X(time_estimated, INTEGER, NEEDS_TIME, WHEN(time_of(row).present, flag(SPE->survey->clock.offsets.count)), \
      "1 if time_ns was fitted to the clock chosen with -k, within trace_info's time_error_ns") \
    X(period, INTEGER, 0, integer_if(SPE->period, (int64_t)SPE->period), "operations per sample, as the driver rounded it") \
    X(other_addresses, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_extras(SPE, index, SPE_ADDRESS)), \
      "implementation-defined addresses, as a JSON object by index") \
    X(other_counters, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_extras(SPE, index, SPE_COUNTER)), \
      "implementation-defined counters, likewise") \
    FILE_COLUMN(X, batch->stream->input->recording) \
    X(events, INTEGER, 0, WHEN(row->present & HAS_EVENTS, word(row->events)), \
      "all event bits, implementation-defined ones included")
// clang-format on

COLUMNS(DEFINE_READER)
SPE_EVENTS(DEFINE_EVENT)
SUBCLASS_FIELDS(DEFINE_SUBCLASS)
DEFINE_READER(traits, INTEGER, 0, traits_of(SPE, row), "")

static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN) SPE_EVENTS(DESCRIBE_EVENT)
                                                              SUBCLASS_FIELDS(DESCRIBE_SUBCLASS)};

static const struct column traits = {.read = read_column_traits, .read_many = read_many_traits};

const struct table spe_record_table = {
    .name = "spe_record",
    .description = "one row per SPE record, retired or not",
    TABLE_COLUMNS(columns),
    .source = &spe_source,
    .size = TABLE_LARGE,
    .carrier = &traits,
};
