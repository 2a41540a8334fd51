#include "decoder/resolve/look_up.h"
#include "ext/tables/common.h"

enum { PID, ADDRESS, TIME };

static struct cell binary_name(const struct found_address *found) {
    bool is_data = found->location.binary &&
                   (!found->place.mapping || found->place.mapping->region.file->kind == FILE_NONE);
    return is_data ? text(found->location.binary->file->path) : binary_of(found->place);
}

#define ROW const struct found_address *row = LIST_ROW(struct found_address)
// clang-format off
#define COLUMNS(X) \
    X(pc, INTEGER, 0, pc_of(row->place), "the address") \
    X(symbol, TEXT, 0, text(location_symbol_name(row->location)), "function or variable, demangled") \
    X(symbol_offset, INTEGER, 0, offset_in_symbol(row->location), "bytes from the symbol's start") \
    X(binary, TEXT, 0, binary_name(row), "the mapped file's recorded path") \
    X(elf_address, INTEGER, 0, WHEN(row->location.binary && row->location.binary->file->kind != FILE_JIT, word(row->location.address)), \
      "address in the binary, as linked") \
    X(source_file, TEXT, 0, file_of_line(location_line(row->location)), \
      "source file, of the innermost inlined function") \
    X(source_line, INTEGER, 0, number_of_line(location_line(row->location)), "line in that file") \
    X(mapping_id, INTEGER, 0, mapping_id_of(row->place), "joins with mapping.id")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PARAMETER_COLUMN(pid, INTEGER, "process or thread; NULL will do for the kernel; in a snapshot, the core"),
    PARAMETER_COLUMN(address, INTEGER, "run-time address"),
    PARAMETER_COLUMN(time_ns, INTEGER, "needed only where different files held the address in turn"),
    TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    const struct cell *parameters = list->request->parameters;
    struct found_address found = {0};
    if (list->step == 0 && parameters[ADDRESS].present)
        found = look_up_address(list->request->trace, parameters[PID], (uint64_t)parameters[ADDRESS].value,
                                parameters[TIME]);
    return list->step == 0 && list_add(list, found);
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table armtrace_symbolize_table = {
    .name = "armtrace_symbolize",
    .description = "what a run-time address means; always one row",
    TABLE_COLUMNS(columns),
    .open = open,
    .size = TABLE_FUNCTION,
    .required_parameters = 1 << PID | 1 << ADDRESS,
};
