// What the bits of a record mean.
#pragma once

#include "decoder/spe/spe.h"

enum { FIELD_ABSENT = -1 };
enum { CLASS_OTHER, CLASS_MEMORY, CLASS_BRANCH };

enum spe_operation { OPERATION_OTHER, OPERATION_LOAD, OPERATION_STORE, OPERATION_BRANCH };

enum spe_subclass_field {
    SUBCLASS_CONDITIONAL,
    SUBCLASS_INDIRECT,
    SUBCLASS_CALL,
    SUBCLASS_RETURN,
    SUBCLASS_ATOMIC,
    SUBCLASS_EXCLUSIVE,
    SUBCLASS_ACQUIRE_RELEASE,
    SUBCLASS_SIMD,
    SUBCLASS_FLOATING_POINT,
    SUBCLASS_SVE,
    SUBCLASS_SME,
    SUBCLASS_PREDICATED,
    SUBCLASS_GATHER_SCATTER,
    SUBCLASS_VECTOR_BITS,
    SUBCLASS_TILE_BITS,
    SUBCLASS_MEMORY_TAGS,
    SUBCLASS_MEMORY_COPY,
    SUBCLASS_MEMORY_SET,
    SUBCLASS_SYSTEM_REGISTER,
    SUBCLASS_GCS,
    SUBCLASS_GCS_BY_BRANCH,
};

// clang-format off
#define DATA_SOURCES(X) \
    X(l1d) X(l2) X(peer_core) X(local_cluster) X(l3) X(system_cache) X(peer_cluster) X(remote) X(dram) \
    X(remote_dram) X(io)
// clang-format on

#define DATA_SOURCE_ENUMERATOR(name) DATA_SOURCE_##name,
enum data_source { DATA_SOURCES(DATA_SOURCE_ENUMERATOR) };

// These return FIELD_ABSENT where the record does not say.
static inline int spe_operation(const struct spe_record *record) {
    if (!(record->present & HAS_OPERATION) || record->operation_class > CLASS_BRANCH)
        return FIELD_ABSENT;
    static const int8_t operations[3][2] = {{OPERATION_OTHER, OPERATION_OTHER},
                                            {OPERATION_LOAD, OPERATION_STORE},
                                            {OPERATION_BRANCH, OPERATION_BRANCH}};
    return operations[record->operation_class][record->subclass & 1];
}

int spe_subclass_field(unsigned operation_class, unsigned subclass, enum spe_subclass_field field);
int spe_data_source(const struct spe_batch *batch, const struct spe_record *record);

const char *spe_operation_name(int operation);
const char *spe_subclass_name(unsigned operation_class, unsigned subclass);
const char *spe_data_source_name(int source);
// From the top byte of a PC, a target or a physical address.
const char *spe_security_name(uint64_t payload);
const char *spe_packet_type_name(enum spe_packet_type type);
// Which address, counter or context, or which class of operation; NULL for other packets.
const char *spe_packet_index_name(struct spe_packet packet);
