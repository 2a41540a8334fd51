// Ordinary perf samples and their parts.
#pragma once

#include "decoder/recording/perf_format.h"
#include "decoder/stream/stream.h"
#include "decoder/tracepoint/formats.h"
#include "decoder/unwind/frame.h"

extern const struct source sample_source;

enum register_set { REGISTERS_USER, REGISTERS_INTERRUPT };
enum { FORMAT_ENABLED = 1, FORMAT_RUNNING = 2, FORMAT_ID = 4, FORMAT_GROUP = 8, FORMAT_LOST = 16 };
enum { BRANCH_CALL_STACK = 1 << 11, BRANCH_HARDWARE_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { SAMPLE_CGROUP_ID = 1 << 21 };
enum { ABI_32 = 1 };
// Where the words of a branch stack's entry lie.
enum { BRANCH_FROM = 0, BRANCH_TO = 8, BRANCH_FLAGS = 16, BRANCH_ENTRY_SIZE = 24 };

// One sample. Fields count only where the event's sample_type has them.
struct sample {
    const struct event *event;
    struct who who;
    enum cpu_mode mode;
    uint32_t offset; // in the batch's bytes, like the lists below
    int64_t time, moment;
    uint64_t pc, period, address, physical_address, weight, data_source, cgroup;
    // 0 when absent. Each starts with its count, size or ABI.
    uint32_t counters, frames, raw, branches, registers[2], user_stack;
    enum chain_end chain_end;       // set with `stack`
    const struct call_stack *stack; // NULL until sample_stack has made it
};

// A frame, branch, register, counter or tracepoint field of a sample.
struct sample_part {
    uint32_t sample, index;
    union {
        struct {
            struct frame frame;
            enum chain_end chain_end; // in a chain's last frame
        };
        uint32_t branch_offset;
        struct {
            uint64_t value;
            enum register_set register_set;
            uint32_t counter_id_offset; // 0 when the counter has no id
        };
        const struct tracepoint_field *field;
    };
};

// A decoded block of samples. Its rows are the samples or, for the other kinds of row, the parts.
struct sample_batch {
    struct batch batch;
    byte_vector bytes;
    VECTOR(struct sample) samples;
    VECTOR(struct sample_part) parts;
    struct mapping_cache mappings;
    frame_vector chain;         // of the sample that sample_find_chain saw last
    byte_vector kept_unwinding; // the record that sample_failed_unwinding read last
    struct data_field_cache *data_fields;
    bool wants_frame_kinds;
};

static inline const struct recording *recording_of_samples(const struct sample_batch *batch) {
    return batch->batch.stream->input->recording;
}

static inline bool sample_has(const struct sample *sample, uint64_t field) {
    return sample->event->sample_type & field;
}

static inline uint64_t sample_word(const struct sample_batch *batch, size_t offset) {
    return load_u64(batch->bytes.items + offset);
}

// For a sample that has some.
static inline struct reader sample_raw_data(const struct sample_batch *batch, const struct sample *sample) {
    const uint8_t *size = batch->bytes.items + sample->raw;
    return reader_of(size + sizeof(uint32_t), load_u32(size));
}

// Whether the branch stack holds the open calls, as with --call-graph lbr, and not the latest branches.
static inline bool sample_branches_are_calls(const struct sample *sample) {
    return sample->event->branch_sample_type & BRANCH_CALL_STACK;
}

static inline uint32_t sample_first_branch(const struct sample *sample) {
    return sample->branches + (sample->event->branch_sample_type & BRANCH_HARDWARE_INDEX ? 16 : 8);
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
    return (struct registers){
        .abi = load_u64(start), .mask = sample->registers[set] ? mask : 0, .values = start + 8};
}

// False if that register was not recorded.
static inline bool registers_get(struct registers registers, unsigned number, uint64_t *value) {
    if (!(registers.mask >> number & 1))
        return false;
    size_t before = (size_t)__builtin_popcountll(registers.mask & ((1ULL << number) - 1));
    *value = load_u64(registers.values + 8 * before);
    return true;
}

static inline bool is_host_mode(enum cpu_mode mode) {
    return mode != MODE_GUEST_KERNEL && mode != MODE_GUEST_USER && mode != MODE_HYPERVISOR;
}

// One chain can pass from a guest to its host, so each address comes with its own mode.
static inline struct place sample_place(struct sample_batch *batch, const struct sample *sample,
                                        uint64_t address, enum cpu_mode mode) {
    if (!is_host_mode(mode))
        return place_in(NULL, address);
    return place_at(&batch->mappings, &sample->who, address, (struct window){sample->moment, sample->moment});
}

static inline struct place sample_frame_place(struct sample_batch *batch, const struct sample *sample,
                                              struct frame frame) {
    return sample_place(batch, sample, frame_instruction(frame), frame.mode);
}

static inline struct place sample_own_place(struct sample_batch *batch, const struct sample *sample) {
    return sample_has(sample, SAMPLE_IP) ? sample_place(batch, sample, sample->pc, sample->mode)
                                         : (struct place){0};
}

// chain.c
// Fills `batch->chain`, and says why it ends.
bool sample_find_chain(struct sample_batch *batch, const struct sample *sample, enum chain_end *end);
// Adds a note to the batch if its stack cannot be unwound to the end.
bool sample_note_cut_chain(struct sample_batch *batch, const struct sample *sample);

// stacks.c
// Sets the `kind` of each frame in `batch->chain`.
void sample_classify_chain(struct sample_batch *batch, const struct sample *sample);
// Makes it on first use. NULL for a sample without an address, and on failure.
const struct call_stack *sample_stack(struct sample_batch *batch, struct sample *sample);
bool sample_make_stacks(struct sample_batch *batch);

// parts.c
// NULL unless the sample is of a tracepoint whose fields are known, and on failure.
const struct tracepoint_format *sample_format(struct sample_batch *batch, const struct sample *sample);
bool sample_add_parts(struct sample_batch *batch, enum wants kind);
// How long a counter was enabled (FORMAT_ENABLED) or running (FORMAT_RUNNING); false if that was not
// recorded.
bool sample_counter_time(const struct sample_batch *batch, const struct sample *sample, uint64_t which,
                         uint64_t *time);

// names.c
// NULL for a register that a process of that ABI does not have.
const char *register_name(enum machine machine, struct registers registers, unsigned number);
bool sample_stack_pointer(const struct sample_batch *batch, const struct sample *sample, uint64_t *value);
const char *cpu_mode_name(enum cpu_mode mode);
const char *branch_type_name(uint64_t flags);
const char *memory_level_name(uint64_t data_source);
const char *frame_origin_name(enum frame_origin origin);
const char *frame_kind_name(enum frame_kind kind);
const char *chain_end_name(enum chain_end end);
