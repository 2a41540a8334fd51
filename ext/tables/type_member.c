#include "ext/tables/type_columns.h"

enum { TYPE };

// A member, and the binary whose DWARF describes it.
struct member_row {
    struct layout_row member;
    const struct binary *binary;
};

#define ROW const struct member_row *row = LIST_ROW(struct member_row)
// clang-format off
#define COLUMNS(X) \
    X(data_type, TEXT, 0, text(row->member.type), "the type's whole name, as spe_record has it") \
    X(type_size, INTEGER, 0, word(row->member.type_size), "its size in bytes") \
    X(field, TEXT, 0, text(row->member.name), "the member; those of base classes are included") \
    X(field_type, TEXT, 0, text(row->member.member_type), "the member's type") \
    X(field_offset, INTEGER, 0, word(row->member.offset), "its first byte") \
    X(size, INTEGER, 0, word(row->member.size), "how many bytes hold it") \
    X(bit_offset, INTEGER, 0, integer_if(row->member.bit_size, row->member.bit_offset), \
      "a bit field's first bit within that byte") \
    X(bits, INTEGER, 0, integer_if(row->member.bit_size, row->member.bit_size), "a bit field's width") \
    X(binary, TEXT, 0, text(row->binary->file->path), "the binary that defines the type")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PARAMETER_COLUMN(type, TEXT,
                     "a struct, class or union, with or without its keyword and scopes; or a typedef"),
    TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

// Takes one binary a step.
static bool fill(struct list_batch *list) {
    const struct binaries *binaries = &list->request->trace->binaries;
    struct cell type = list->request->parameters[TYPE];
    if (!type.present || list->step >= binaries->list.count)
        return false;
    struct binary *binary = binaries->list.items[list->step];
    layout_rows members = {0};
    if (binary_type_layout(binary, cell_text(type), &members))
        FOR_EACH (member, &members)
            if (!list_add(list, (struct member_row){.member = *member, .binary = binary}))
                break;
    vector_free(&members);
    return !failed();
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table type_member_table = {
    .name = "type_member",
    .description = "one row per member of a type, in each binary whose DWARF defines it",
    TABLE_COLUMNS(columns),
    .open = open,
    .size = TABLE_FUNCTION,
    .required_parameters = 1 << TYPE,
};
