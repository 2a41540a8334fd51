// Ordinary perf samples and their parts.
#pragma once

#include "decoder/recording/perf_format.h"
#include "decoder/stream/stream.h"

extern const struct source sample_source;

enum register_set { REGISTERS_USER, REGISTERS_INTERRUPT };
enum { FORMAT_ENABLED = 1, FORMAT_RUNNING = 2, FORMAT_ID = 4, FORMAT_GROUP = 8, FORMAT_LOST = 16 };
enum { BRANCH_HARDWARE_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { ABI_32 = 1, BRANCH_ENTRY_SIZE = 24 };

// Fields count only where the event's sample_type has them.
struct sample {
    const struct event *event;
    struct who who;
    enum cpu_mode mode;
    uint32_t offset; // in the batch's bytes, like the lists below
    int64_t time, moment;
    uint64_t pc, period, address, physical_address, weight, data_source;
    uint32_t counters, frames, branches, registers[2]; // 0 when absent; each starts with its count or ABI
};

// A frame, branch, register or counter of a sample.
struct sample_part {
    uint32_t sample, index;
    uint64_t value;
    uint32_t offset; // of a branch's entry, or of a counter's id
    uint8_t detail;  // a frame's enum cpu_mode, or a register's enum register_set
};

struct sample_batch {
    struct batch batch;
    byte_vector bytes;
    VECTOR(struct sample) samples;
    VECTOR(struct sample_part) parts;
    struct mapping_cache mappings;
};

static inline bool sample_has(const struct sample *sample, uint64_t field) {
    return sample->event->sample_type & field;
}

// A value for each bit of the mask, lowest first. The mask is 0 when the sample has none.
struct registers {
    uint64_t abi, mask;
    const uint8_t *values;
};

static inline struct registers sample_registers(const struct sample_batch *batch, const struct sample *sample,
                                                enum register_set set) {
    const uint8_t *start = batch->bytes.items + sample->registers[set];
    uint64_t mask =
        set == REGISTERS_USER ? sample->event->user_registers : sample->event->interrupt_registers;
    return (struct registers){load_u64(start), sample->registers[set] ? mask : 0, start + 8};
}

struct place sample_place(struct sample_batch *batch, const struct sample *sample, uint64_t address,
                          enum cpu_mode mode);

// parts.c
bool sample_add_parts(struct sample_batch *batch, enum wants kind);
// How long a counter was enabled (`which` 0) or running (1).
bool sample_counter_time(const struct sample_batch *batch, const struct sample *sample, int which,
                         uint64_t *time);

// names.c
// NULL for a register that a process of that ABI does not have.
const char *register_name(enum machine machine, struct registers registers, unsigned number);
bool sample_stack_pointer(const struct sample_batch *batch, const struct sample *sample, uint64_t *value);
const char *cpu_mode_name(enum cpu_mode mode);
const char *branch_type_name(uint64_t flags);
const char *memory_level_name(uint64_t data_source);
