#include "decoder/branch_list/branch_list.h"
#include "ext/tables/common.h"

// A path, with what it belongs to.
struct listed_row {
    const struct mapped_file *file;
    const struct counted_path *path;
};

static bool write_atoms(const struct counted_path *path, byte_vector *text) {
    for (size_t i = 0; i < path->atom_count; i++)
        if (!bytes_append(text, path_atom(path, i) ? "E" : "N", 1))
            return false;
    return true;
}

#define ROW const struct listed_row *row = LIST_ROW(struct listed_row)
// clang-format off
#define COLUMNS(X) \
    X(binary, TEXT, JOINED_ON, text(row->file->path), "the recorded path") \
    X(build_id, TEXT, 0, text(row->file->build_id_text), "the binary's, as recorded") \
    X(address, INTEGER, 0, word(row->path->address), "where the path starts in the binary; odd for Thumb code") \
    X(atoms, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_atoms(row->path, &batch->scratch)), \
      "in order, E for each branch that was taken and N for each that was not") \
    X(count, INTEGER, 0, word(row->path->count), "how often the path was taken") \
    X(kernel_start, INTEGER, 0, WHEN(row->file->distinction.anchor_address, word(row->file->distinction.anchor_address)), \
      "where the kernel was loaded, if address is a run-time address in it") \
    FILE_COLUMN(X, row->file->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    const struct input *input = list_input(list);
    const struct branch_list *branches = input ? branch_list_of(input) : NULL;
    if (!branches)
        return input;
    FOR_EACH (group, &branches->groups)
        for (size_t i = group->first; i < group->end; i++)
            if (!list_add(list, (struct listed_row){.file = group->file, .path = &branches->paths.items[i]}))
                return false;
    return true;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table branch_list_table = {
    .name = "branch_list",
    .description = "one row per path of a simpleperf branch list",
    TABLE_COLUMNS(columns),
    .source = &branch_list_source,
    .open = open,
};
