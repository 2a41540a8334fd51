#include "ext/tables/sample_common.h"
#include "ext/tables/type_columns.h"

#define IF_RECORDED(field, value) WHEN(sample_has(row, field), value)

static struct cell stack_pointer_of(const struct sample_batch *batch, const struct sample *sample) {
    uint64_t value;
    return WHEN(sample_stack_pointer(batch, sample, &value), word(value));
}

// An event with no address to give records 0.
static bool has_address(const struct sample *sample) {
    return sample_has(sample, SAMPLE_ADDRESS) && sample->address;
}

static struct data_access access_of(const struct sample *sample) {
    return (struct data_access){.who = &sample->who,
                                .moment = sample->moment,
                                .address = sample->address,
                                .has_address = has_address(sample) && is_host_mode(sample->mode)};
}

static struct location data_location_of_sample(struct sample_batch *batch, const struct sample *sample) {
    struct data_access access = access_of(sample);
    return data_location_of(&batch->data_fields, &access);
}

static const struct data_field *data_field_of_sample(struct sample_batch *batch,
                                                     const struct sample *sample) {
    struct data_access access = access_of(sample);
    if (!access.has_address)
        return &unknown_data_field;
    access.instruction = sample_own_place(batch, sample);
    return data_field_of(&batch->data_fields, &access);
}

static struct cell chain_end_of(struct sample_batch *batch, struct sample *sample) {
    return WHEN(sample_stack(batch, sample), text(chain_end_name(sample->chain_end)));
}

static struct cell cgroup_of(const struct sample_batch *batch, const struct sample *sample) {
    return WHEN(sample_has(sample, SAMPLE_CGROUP_ID),
                text(map_get(&recording_of_samples(batch)->cgroup_paths, sample->cgroup)));
}

static struct cell weight_of(const struct sample *sample) {
    return WHEN(sample_has(sample, SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT),
                word(sample_has(sample, SAMPLE_WEIGHT) ? sample->weight : (uint32_t)sample->weight));
}

#define ROW struct sample *row = &SAMPLES->samples.items[index]
// clang-format off
#define COLUMNS(X) \
    X(id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(batch_id(batch, (uint32_t)index)), \
      "rises in file order") \
    WHO_COLUMNS(X, &row->who, time_of_sample(row)) \
    WHERE_COLUMNS(X, , sample_own_place(SAMPLES, row)) \
    X(event, TEXT, 0, text(row->event->name), "the event's name") \
    X(period, INTEGER, 0, period_of_sample(row), "events that the sample stands for") \
    X(mode, TEXT, 0, text(cpu_mode_name(row->mode)), \
      "user, kernel, hypervisor, guest_user or guest_kernel") \
    X(sp, INTEGER, VARIED, stack_pointer_of(SAMPLES, row), \
      "the stack pointer, from the interrupt's registers or else the user's") \
    X(data_address, INTEGER, VARIED | JOINED_ON, WHEN(has_address(row), word(row->address)), \
      "virtual address accessed") \
    X(data_physical_address, INTEGER, VARIED, WHEN(row->physical_address, word(row->physical_address)), \
      "physical address accessed") \
    X(data_symbol, TEXT, JOINED_ON, text(location_symbol_name(data_location_of_sample(SAMPLES, row))), \
      "the variable accessed") \
    X(data_mapping, TEXT, 0, WHEN(has_address(row), binary_of(sample_place(SAMPLES, row, row->address, row->mode))), \
      "the name of the mapping accessed") \
    X(weight, INTEGER, 0, weight_of(row), "its cost, usually a latency in cycles") \
    X(instruction_latency, INTEGER, 0, IF_RECORDED(SAMPLE_WEIGHT_STRUCT, word(bits_of(row->weight, 47, 32))), \
      "the second part of a structured weight") \
    X(memory_level, TEXT, 0, IF_RECORDED(SAMPLE_DATA_SOURCE, text(memory_level_name(row->data_source))), \
      "where the data was found, such as l1d, l3 or dram") \
    X(data_source_raw, INTEGER, 0, IF_RECORDED(SAMPLE_DATA_SOURCE, word(row->data_source)), \
      "perf's data_src bits") \
    FILE_COLUMN(X, batch->stream->input->recording) \
    X(stack, STACK, NEEDS_STACKS, stack_cell(sample_stack(SAMPLES, row)), \
      "the functions of its call chain, outermost first, joined by semicolons") \
    X(chain_end, TEXT, NEEDS_STACKS, chain_end_of(SAMPLES, row), \
      "why unwinding stopped: complete, dump_ended, no_binary or no_rule; NULL for a recorded chain") \
    X(cgroup, TEXT, 0, cgroup_of(SAMPLES, row), "the thread's control group, with perf record --all-cgroups") \
    DATA_FIELD_COLUMNS(X, data_field_of_sample(SAMPLES, row), data_location_of_sample(SAMPLES, row))
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_table = {
    .name = "sample",
    .description = "one row per ordinary perf sample",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
};
