#include "ext/tables/common.h"

enum { BINARY, ADDRESS };

// One function of the chain, and the place in it.
struct inline_frame {
    const char *name, *mangled_name, *file;
    uint32_t line, column;
    bool is_inlined;
};

#define ROW const struct inline_frame *row = LIST_ROW(struct inline_frame)
// clang-format off
#define COLUMNS(X) \
    X(depth, INTEGER, 0, integer((int64_t)index), "0 for the innermost function") \
    X(symbol, TEXT, 0, text(row->name), "function, demangled") \
    X(mangled_name, TEXT, 0, text(row->mangled_name), "as the binary has it") \
    X(source_file, TEXT, 0, text(row->file), "the address's file, or for an outer frame the call's") \
    X(source_line, INTEGER, 0, integer_if(row->line, row->line), "line in that file") \
    X(source_column, INTEGER, 0, integer_if(row->column, row->column), "column in that line") \
    X(inlined, INTEGER, 0, flag(row->is_inlined), "0 for the outermost frame")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PARAMETER_COLUMN(binary, TEXT, "a recorded path, base name or build id"),
    PARAMETER_COLUMN(elf_address, INTEGER, "address in the binary, as linked"), TRACE_PARAMETER,
    COLUMNS(DESCRIBE_COLUMN)};

// The outermost frame takes the symbol's name, as other tables do.
static bool add_frames(struct list_batch *list, struct location location) {
    const struct line_row *line = location_line(location);
    struct inline_frame frame =
        line ? (struct inline_frame){.file = line->file, .line = line->line, .column = line->column}
             : (struct inline_frame){0};
    struct scope *scope = location_scope(location);
    for (; scope && scope->caller; scope = scope->caller) {
        frame.name = scope_name(location.binary, scope);
        frame.mangled_name = binary_printable(location.binary, scope->mangled_name);
        frame.is_inlined = true;
        if (!list_add(list, frame))
            return false;
        frame = (struct inline_frame){
            .file = scope->call_file, .line = scope->call_line, .column = scope->call_column};
    }
    struct symbol *symbol = location_symbol(location);
    if (symbol || scope) {
        frame.mangled_name =
            binary_printable(location.binary, symbol ? symbol->mangled_name : scope->mangled_name);
        frame.name = symbol ? symbol_name(location.binary, symbol) : scope_name(location.binary, scope);
    }
    return (!frame.name && !frame.file) || list_add(list, frame);
}

static bool fill(struct list_batch *list) {
    const struct cell *parameters = list->request->parameters;
    bool is_given = list->step == 0 && parameters[BINARY].present && parameters[ADDRESS].present;
    struct binary *binary =
        is_given ? trace_binary(list->request->trace, cell_text(parameters[BINARY])) : NULL;
    return binary &&
           add_frames(list, (struct location){binary->named_by, (uint64_t)parameters[ADDRESS].value});
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table inline_frame_table = {
    .name = "inline_frame",
    .description = "the chain of inlined functions at an address",
    TABLE_COLUMNS(columns),
    .open = open,
    .size = TABLE_FUNCTION,
    .required_parameters = 1 << BINARY | 1 << ADDRESS,
};
