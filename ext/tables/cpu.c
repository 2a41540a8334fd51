#include "decoder/base/reader.h"
#include "decoder/recording/cores.h"
#include "ext/tables/common.h"

// A CPU, with its trace unit if it has one.
struct cpu_row {
    int32_t number;
    uint32_t midr;
    const struct cpu *cpu;
    const struct trace_unit *unit;
};

static const char *core_name_of(const struct cpu_row *row) {
    const struct core_model *model = core_model_of(row->midr);
    return model ? model->name : row->cpu->core_name;
}

static const char *unit_name_of(const struct trace_unit *unit) {
    static const char *const names[] = {"etm4", "ete", "etm3", "ptm"};
    return unit ? names[unit->protocol] : NULL;
}

static struct cell minor_version_of(const struct trace_unit *unit) {
    return WHEN(unit, word(unit->protocol == PROTOCOL_ETE ? bits_of(unit->devarch, 19, 16)
                                                          : bits_of(unit->idr1, 7, 4)));
}

#define ROW const struct cpu_row *row = LIST_ROW(struct cpu_row)
// clang-format off
#define COLUMNS(X) \
    X(cpu, INTEGER, 0, integer(row->number), \
      "CPU number; in a snapshot, the core's place in the device list") \
    X(midr, INTEGER, 0, integer_if(row->midr, row->midr), \
      "MIDR_EL1; most recordings give only the first CPU's") \
    X(core_name, TEXT, 0, text(core_name_of(row)), "such as Neoverse N1") \
    X(socket, INTEGER, 0, known(row->cpu->socket), "physical package") \
    X(core, INTEGER, 0, known(row->cpu->core), "core within it") \
    X(numa_node, INTEGER, 0, known(row->cpu->numa_node), "NUMA node") \
    X(trace_unit, TEXT, 0, text(unit_name_of(row->unit)), "etm4, ete, etm3 or ptm") \
    X(trace_unit_minor, INTEGER, 0, minor_version_of(row->unit), "its minor version") \
    X(trace_id, INTEGER, 0, WHEN(row->unit && row->unit->trace_id, integer(row->unit->trace_id)), \
      "its ID in formatted trace") \
    X(trace_config, INTEGER, 0, WHEN(row->unit, integer(row->unit->config)), "TRCCONFIGR or ETMCR") \
    FILE_COLUMN(X, INPUT->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    const struct input *input = list_input(list);
    if (!input)
        return false;
    const struct recording *recording = input->recording;
    FOR_EACH (cpu, &recording->cpus) {
        struct cpu_row row = {
            .number = (int32_t)(cpu - recording->cpus.items), .midr = cpu->midr, .cpu = cpu};
        if (!row.midr && (row.number == 0 || input->options->input.midr))
            row.midr = recording->first_midr;
        FOR_EACH (unit, &recording->units)
            row.unit = !row.unit && unit->cpu == row.number ? unit : row.unit;
        if (cpu->listed && !list_add(list, row))
            return false;
    }
    return true;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table cpu_table = {
    .name = "cpu",
    .description = "one row per CPU",
    TABLE_COLUMNS(columns),
    .open = open,
};
