#include "ext/tables/binaries.h"

static const char *permissions_of(uint8_t permissions) {
    static const char *const names[] = {"---p", "r--p", "-w-p", "rw-p", "--xp", "r-xp", "-wxp", "rwxp",
                                        "---s", "r--s", "-w-s", "rw-s", "--xs", "r-xs", "-wxs", "rwxs"};
    return names[permissions % COUNT_OF(names)];
}

#define MAPPED (row->region.file)

#define ROW const struct mapping *row = LIST_ROW(struct mapping)
// clang-format off
#define COLUMNS(X) \
    X(id, INTEGER, IS_ID, integer(row->id), "what mapping_id refers to") \
    X(pid, INTEGER, 0, known(row->space->pid), "process; NULL for the kernel and in a snapshot") \
    X(start_address, INTEGER, 0, word(row->region.start), "its first address") \
    X(end_address, INTEGER, 0, word(row->region.end), "just past its last") \
    X(file_offset, INTEGER, 0, WHEN(MAPPED->kind == FILE_USER || MAPPED->kind == FILE_VDSO || MAPPED->kind == FILE_DUMP, word(row->region.offset)), \
      "where in the file it starts") \
    X(binary, TEXT, 0, text(MAPPED->path), "the recorded path or name") \
    X(build_id, TEXT, 0, text(MAPPED->build_id_text), "as recorded, in hexadecimal") \
    X(permissions, TEXT, 0, text(permissions_of(row->region.permissions)), "as in /proc/PID/maps") \
    X(start_ns, INTEGER, MOMENT, lifetime_bound(MAPPED->recording, row->born, MOMENT_FIRST), \
      "when it appeared; the smallest integer if before the recording") \
    X(end_ns, INTEGER, MOMENT, lifetime_bound(MAPPED->recording, MIN(row->died, MAX(row->space->ended, row->born)), MOMENT_LAST), \
      "when it was replaced or its process ended; else the largest integer") \
    X(cpu, INTEGER, 0, known(row->space->cpu), "in a snapshot, the core whose dump it is") \
    X(memory_space, TEXT, 0, text(memory_space_name(row->region.memory_spaces)), \
      "in a snapshot, such as EL1N or ANY") \
    FILE_COLUMN(X, MAPPED->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool add_mappings(struct list_batch *list, struct space *space) {
    mapping_vector mappings = {0};
    if (space_list_mappings(space, &mappings) &&
        bytes_append(&list->rows, mappings.items, mappings.count * sizeof *mappings.items))
        list->batch.count = mappings.count;
    vector_free(&mappings);
    return !failed();
}

// A step per address space; `at` is the number of the recording, and of the space after this one.
static bool fill(struct list_batch *list) {
    const struct trace *trace = list->request->trace;
    if (list->at[0] < trace->inputs.count &&
        list->at[1] == trace->inputs.items[list->at[0]]->processes.spaces.count) {
        list->at[0]++;
        list->at[1] = 0;
    }
    if (list->at[0] == trace->inputs.count)
        return false;
    struct space *space = trace->inputs.items[list->at[0]]->processes.spaces.items[list->at[1]++];
    return !request_accepts(list->request, "pid", known(space->pid)) || add_mappings(list, space);
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table mapping_table = {
    .name = "mapping",
    .description = "one row per mapping, for as long as it lived",
    TABLE_COLUMNS(columns),
    .open = open,
};
