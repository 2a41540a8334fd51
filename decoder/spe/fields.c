#include "decoder/spe/fields.h"

#define FIELD(name) (1U << SUBCLASS_##name)
#define MEMORY_KINDS                                                                                         \
    (FIELD(ATOMIC) | FIELD(EXCLUSIVE) | FIELD(ACQUIRE_RELEASE) | FIELD(SIMD) | FIELD(SVE) |                  \
     FIELD(MEMORY_TAGS) | FIELD(MEMORY_COPY) | FIELD(MEMORY_SET) | FIELD(SYSTEM_REGISTER) | FIELD(GCS))
#define OTHER_KINDS (FIELD(CONDITIONAL) | FIELD(SIMD) | FIELD(SVE) | FIELD(SME))

// A layout of the operation type's payload. Each of a class's kinds is 0 unless the layout says otherwise.
struct layout {
    uint8_t operation_class, mask, value;
    uint32_t always; // fields that are 1
    const char *name;
    struct {
        uint8_t field, mask;
    } flags[3];
};

// clang-format off
static const struct layout layouts[] = {
    {CLASS_OTHER, 0xf8, 0x00, 0, "general",
     {{SUBCLASS_CONDITIONAL, 1}, {SUBCLASS_FLOATING_POINT, 2}, {SUBCLASS_SIMD, 4}}},
    {CLASS_OTHER, 0x89, 0x08, FIELD(SVE), "sve", {{SUBCLASS_FLOATING_POINT, 2}, {SUBCLASS_PREDICATED, 4}}},
    {CLASS_OTHER, 0x89, 0x88, FIELD(SME), "sme", {{SUBCLASS_FLOATING_POINT, 2}}},
    {CLASS_MEMORY, 0xfe, 0x00, 0, "general", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x04, FIELD(SIMD), "simd", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x10, 0, "unspecified", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x14, FIELD(MEMORY_TAGS), "memory_tags", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x30, FIELD(SYSTEM_REGISTER), "system_register", {{0}}},
    {CLASS_MEMORY, 0xe2, 0x02, 0, "extended",
     {{SUBCLASS_ATOMIC, 4}, {SUBCLASS_EXCLUSIVE, 8}, {SUBCLASS_ACQUIRE_RELEASE, 0x10}}},
    {CLASS_MEMORY, 0x0a, 0x08, FIELD(SVE), "sve", {{SUBCLASS_PREDICATED, 4}, {SUBCLASS_GATHER_SCATTER, 0x80}}},
    {CLASS_MEMORY, 0xfe, 0x20, FIELD(MEMORY_COPY), "memory_copy", {{0}}},
    {CLASS_MEMORY, 0xff, 0x25, FIELD(MEMORY_SET), "memory_set", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x40, FIELD(GCS) | FIELD(GCS_BY_BRANCH), "gcs", {{0}}},
    {CLASS_MEMORY, 0xfe, 0x44, FIELD(GCS), "gcs", {{SUBCLASS_GCS_BY_BRANCH, 2}}},
    {CLASS_BRANCH, 0xe0, 0x00, 0, "branch", {{SUBCLASS_CONDITIONAL, 1}, {SUBCLASS_INDIRECT, 2}, {SUBCLASS_GCS, 4}}},
};
// clang-format on

static const struct layout *layout_of(unsigned operation_class, unsigned subclass) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].operation_class == operation_class && (subclass & layouts[i].mask) == layouts[i].value)
            return &layouts[i];
    return NULL;
}

// The largest codes stand for "more than 2048 bits" and "the whole array", which are no numbers.
static int size_field(const struct layout *layout, unsigned subclass, enum spe_subclass_field field) {
    unsigned vector = (unsigned)bits_of(subclass, 6, 4),
             tile = vector << 1 | (unsigned)bits_of(subclass, 2, 2);
    if (field == SUBCLASS_VECTOR_BITS)
        return layout->always & FIELD(SVE) && vector < 7 ? 32 << vector : FIELD_ABSENT;
    return layout->always & FIELD(SME) && tile <= 11 ? 128 << tile : FIELD_ABSENT;
}

int spe_subclass_field(unsigned operation_class, unsigned subclass, enum spe_subclass_field field) {
    const struct layout *layout = layout_of(operation_class, subclass);
    if (!layout)
        return FIELD_ABSENT;
    if (field == SUBCLASS_VECTOR_BITS || field == SUBCLASS_TILE_BITS)
        return size_field(layout, subclass, field);
    if (field == SUBCLASS_CALL || field == SUBCLASS_RETURN) {
        uint64_t kind =
            operation_class == CLASS_BRANCH ? bits_of(subclass, 4, 3) : 0; // 0: the core does not record it
        return kind ? kind == (field == SUBCLASS_CALL ? 1 : 2) : FIELD_ABSENT;
    }
    for (size_t i = 0; i < COUNT_OF(layout->flags); i++)
        if (layout->flags[i].mask && layout->flags[i].field == field)
            return (subclass & layout->flags[i].mask) != 0;
    if (layout->always >> field & 1)
        return 1;
    static const uint32_t kinds[] = {
        [CLASS_OTHER] = OTHER_KINDS, [CLASS_MEMORY] = MEMORY_KINDS, [CLASS_BRANCH] = 0};
    return kinds[layout->operation_class] >> field & 1 ? 0 : FIELD_ABSENT;
}

const char *spe_subclass_name(unsigned operation_class, unsigned subclass) {
    const struct layout *layout = layout_of(operation_class, subclass);
    return layout ? layout->name : NULL;
}

// Each entry is one more than its enum data_source, so that 0 is an unknown value.
#define IS(name) (DATA_SOURCE_##name + 1)
// clang-format off
static const uint8_t data_sources[][20] = {
    [SOURCES_ARM] = {IS(l1d), [8] = IS(l2), IS(peer_core), IS(local_cluster), IS(system_cache),
                     IS(peer_cluster), IS(remote), IS(dram)},
    [SOURCES_AMPERE] = {IS(peer_core), [3] = IS(system_cache), [5] = IS(remote), [7] = IS(dram), IS(l1d), IS(l2)},
    [SOURCES_HISILICON] = {IS(peer_core), IS(peer_core), IS(l3), IS(l3), IS(peer_cluster), IS(peer_cluster),
                           IS(remote), IS(remote), IS(dram), IS(remote_dram), [13] = IS(io), [16] = IS(l2),
                           IS(l2), IS(l1d)},
};
// clang-format on

// The value describes loads only.
int spe_data_source(const struct spe_batch *batch, const struct spe_record *record) {
    int operation = spe_operation(record);
    if (!(record->present & HAS_SOURCE) || !batch->core || record->source >= COUNT_OF(data_sources[0]) ||
        (operation != OPERATION_LOAD && operation != FIELD_ABSENT))
        return FIELD_ABSENT;
    return data_sources[batch->core->data_sources][record->source] - 1;
}

const char *spe_operation_name(int operation) {
    static const char *const names[] = {"other", "load", "store", "branch"};
    return operation == FIELD_ABSENT ? NULL : names[operation];
}

#define DATA_SOURCE_NAME(name) #name,
const char *spe_data_source_name(int source) {
    static const char *const names[] = {DATA_SOURCES(DATA_SOURCE_NAME)};
    return source == FIELD_ABSENT ? NULL : names[source];
}

const char *spe_security_name(uint64_t payload) {
    static const char *const names[] = {"secure", "nonsecure", "root", "realm"};
    return names[bits_of(payload, 60, 60) << 1 | bits_of(payload, 63, 63)];
}

const char *spe_packet_type_name(enum spe_packet_type type) {
    static const char *const names[] = {"padding", "end",       "timestamp", "events",  "data_source",
                                        "context", "operation", "address",   "counter", "unknown"};
    return names[type];
}

const char *spe_packet_index_name(struct spe_packet packet) {
    static const char *const names[][5] = {
        [SPE_CONTEXT] = {"el1", "el2"},
        [SPE_OPERATION] = {"other", "load_store", "branch"},
        [SPE_ADDRESS] = {"pc", "target", "data", "physical", "previous_target"},
        [SPE_COUNTER] = {"total", "issue", "translation", NULL, "alternate_issue"},
        [SPE_UNKNOWN] = {NULL},
    };
    return packet.index < COUNT_OF(names[0]) ? names[packet.type][packet.index] : NULL;
}
