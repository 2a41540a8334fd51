#include "ext/tables/binaries.h"

static const char *const kinds[] = {"program", "kernel", "module", "vdso", "jit", "bpf", "dump"};

static const char *found_at(struct binary *binary) {
    if (binary->file->dump)
        return binary->file->dump->path;
    if (!binary_locate(binary))
        return NULL;
    if (binary->image.found_at)
        return binary->image.found_at;
    return binary_load_symbols(binary) ? binary->symbols_found_at : NULL;
}

static const char *status_of(struct binary *binary) {
    if (binary->file->dump || (binary_locate(binary) && binary->image.file && binary->image.summary.has_code))
        return "found";
    if (failed() || !binary_load_symbols(binary))
        return NULL;
    if (binary->symbols.symbols.count)
        return "symbols_only";
    return binary_rejections(binary) ? "rejected" : "missing";
}

static const char *build_id_of(struct binary *binary) {
    if (binary->file->build_id_text || !binary_locate(binary) || !binary->image.summary.build_id.size)
        return binary->file->build_id_text;
    char id[BUILD_ID_TEXT_SIZE];
    build_id_format(&binary->image.summary.build_id, id);
    return binary_keep_text(binary, text_copy(id));
}

static const char *debug_file_of(struct binary *binary) {
    if (!binary_locate_debug(binary))
        return NULL;
    return binary->image.summary.has_dwarf ? binary->image.found_at : binary->debug.found_at;
}

// Only what has been looked for can have been rejected.
static const char *rejections_of(struct binary *binary) {
    return binary_locate_debug(binary) && (binary->image.file || binary_load_symbols(binary))
               ? binary_rejections(binary)
               : NULL;
}

#define ROW                                                                                                  \
    struct binary *row = current_binary(batch);                                                              \
    (void)index
// clang-format off
#define COLUMNS(X) \
    X(binary, TEXT, 0, text(row->file->path), "the recorded path or name") \
    X(kind, TEXT, 0, text(kinds[row->file->kind]), "program, kernel, module, vdso, jit, bpf or dump") \
    X(build_id, TEXT, 0, text(build_id_of(row)), "as recorded, or else the found file's") \
    X(status, TEXT, 0, text(status_of(row)), \
      "found, symbols_only (names but no code), rejected or missing") \
    X(verified, INTEGER, 0, WHEN(binary_locate(row) && row->image.file, flag(row->file->build_id.size)), \
      "1 if a recorded build id proves the found file right") \
    X(found_at, TEXT, 0, text(binary_printable(row, found_at(row))), "the file in use") \
    X(debug_file, TEXT, 0, text(binary_printable(row, debug_file_of(row))), "the file that has its debug information") \
    X(rejected, TEXT, 0, text(rejections_of(row)), "files that were passed over, each with the reason")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    list->batch.count = 1;
    return next_binary(list) != NULL;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table binary_table = {
    .name = "binary",
    .description = "one row per binary whose code was mapped",
    TABLE_COLUMNS(columns),
    .open = open,
};
