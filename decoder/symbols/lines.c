#include "decoder/symbols/line_index.h"

#include "decoder/base/printable.h"
#include "decoder/symbols/split_dwarf.h"

#include <dwarf.h>

void line_index_free(struct line_index *index) {
    if (!index)
        return;
    if (index->types)
        index->free_types(index->types);
    FOR_EACH (unit, &index->units) {
        vector_free(&unit->rows);
        vector_free(&unit->scopes);
        intervals_free(&unit->scope_ranges);
    }
    vector_free(&index->units);
    vector_free(&index->pending_ranges);
    intervals_free(&index->unit_ranges);
    split_dwarf_free(index->split);
    dwarf_end(index->dwarf);
    dwarf_end(index->supplement);
    elf_file_close(&index->file);
    elf_file_close(&index->supplement_file);
    map_free(&index->paths);
    arena_free(&index->arena);
    free(index);
}

static bool open_lines(void *subject) {
    struct binary *binary = subject;
    struct line_index *index = NEW(struct line_index);
    if (!index)
        return false;
    index->binary = binary;
    index->file.descriptor = index->supplement_file.descriptor = -1;
    if (line_index_open(index)) {
        binary->lines = index;
        return true;
    }
    line_index_free(index);
    binary->had_failure = true;
    return false;
}

static struct line_index *index_of(struct binary *binary) {
    if (!binary)
        return NULL;
    if (binary->lines_opened.done)
        return binary->lines;
    bool ok = binary_locate(binary) && (binary->image.summary.has_dwarf || binary_locate_debug(binary)) &&
              run_once(&binary->lines_opened, open_lines, binary);
    return ok ? binary->lines : NULL;
}

// NULL where the name stands alone.
static const char *directory_for(struct line_index *index, struct unit *unit, const char *name) {
    Dwarf_Attribute attribute;
    if (name[0] == '/' || !index->dwarf)
        return NULL;
    const char *directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (!directory || !*directory)
        return NULL;
    // libdw has already put a relative compilation directory before the files that lie directly in it.
    bool has_it = starts_with(name, directory) && path_base_name(name) == name + strlen(directory) + 1;
    return has_it ? NULL : directory;
}

const char *unit_path(struct line_index *index, struct unit *unit, const char *name) {
    const char *path = name ? map_get(&index->paths, (uintptr_t)name) : NULL;
    if (path || !name)
        return path;
    const char *directory = directory_for(index, unit, name);
    path = name;
    if (directory)
        path = arena_format(&index->arena, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/", name);
    if (path && !is_printable(path))
        path = arena_printable(&index->arena, path, SIZE_MAX);
    return path && map_put(&index->paths, (uintptr_t)name, path) ? path : NULL;
}

static struct line_row convert_row(struct line_index *index, struct unit *unit, Dwarf_Line *line) {
    struct line_row row = {0};
    int number = 0, column = 0;
    unsigned discriminator = 0;
    bool ends_sequence = false;
    dwarf_lineaddr(line, &row.address);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_linediscriminator(line, &discriminator);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineendsequence(line, &ends_sequence);
    row.file = ends_sequence ? NULL : unit_path(index, unit, dwarf_linesrc(line, NULL, NULL));
    row.line = ends_sequence ? 0 : (uint32_t)number;
    row.column = (uint16_t)column;
    row.discriminator = (uint16_t)discriminator;
    return row;
}

static bool load_rows(struct line_index *index, struct unit *unit) {
    Dwarf_Lines *lines;
    size_t count = 0;
    if (!index->dwarf)
        return load_go_rows(index, unit);
    unit->rows.count = 0;
    move_discarded_lines(index, unit);
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0)
        return true;
    if (!vector_reserve(&unit->rows, count))
        return false;
    uint32_t own = (uint32_t)(unit - index->units.items);
    for (size_t i = 0; i < count; i++) {
        struct line_row row = convert_row(index, unit, dwarf_onesrcline(lines, i));
        // Drops the rows of discarded functions, and of inline functions whose copy in another unit was kept.
        if (row.file ? intervals_find(&index->unit_ranges, row.address) == own : unit->rows.count > 0)
            unit->rows.items[unit->rows.count++] = row;
    }
    return !failed();
}

struct line_index *binary_line_index(struct binary *binary) {
    struct line_index *index = index_of(binary);
    return index && index->dwarf ? index : NULL;
}

// libdw remembers a failed read as an empty table, so one failure spoils the index for good.
bool line_index_read(struct line_index *index, bool (*work)(void *context), void *context) {
    struct binary *binary = index->binary;
    pthread_mutex_lock(&index->lock);
    if (binary->lines_spoiled)
        fail("reading the DWARF of %s failed earlier; run the query again", binary->file->path);
    bool ok = false;
    if (!failed()) {
        ok = with_libdw(work, context);
        binary->lines_spoiled = !ok;
    }
    pthread_mutex_unlock(&index->lock);
    return ok;
}

bool line_index_unit_die(struct line_index *index, size_t unit_number, Dwarf_Die *die) {
    uint8_t type;
    *die = index->units.items[unit_number].die;
    return dwarf_cu_info(die->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 && type != DW_UT_skeleton;
}

// The conversion of one part of a unit.
struct conversion {
    struct line_index *index;
    struct unit *unit;
    atomic_bool *done;
    bool (*load)(struct line_index *index, struct unit *unit);
};

static bool convert_once(void *context) {
    const struct conversion *conversion = context;
    if (*conversion->done)
        return true;
    *conversion->done = conversion->load(conversion->index, conversion->unit) && libdw_had_resources();
    return *conversion->done;
}

static bool loaded(struct line_index *index, struct unit *unit, atomic_bool *done,
                   bool (*load)(struct line_index *index, struct unit *unit)) {
    struct conversion conversion = {.index = index, .unit = unit, .done = done, .load = load};
    return *done || line_index_read(index, convert_once, &conversion);
}

static struct unit *unit_at(struct line_index *index, uint64_t address) {
    uint32_t number = index ? intervals_find(&index->unit_ranges, address) : NO_INTERVAL;
    return number == NO_INTERVAL ? NULL : &index->units.items[number];
}

const struct line_row *location_line(struct location location) {
    struct line_index *index = index_of(location.binary);
    struct unit *unit = unit_at(index, location.address);
    if (!unit || !loaded(index, unit, &unit->has_rows, load_rows))
        return NULL;
    size_t after = PARTITION_POINT(i, 0, unit->rows.count, unit->rows.items[i].address <= location.address);
    return after && unit->rows.items[after - 1].file ? &unit->rows.items[after - 1] : NULL;
}

struct scope *location_scope(struct location location) {
    struct line_index *index = index_of(location.binary);
    struct unit *unit = unit_at(index, location.address);
    if (!unit || !index->dwarf || !loaded(index, unit, &unit->has_scopes, unit_load_scopes))
        return NULL;
    uint32_t number = intervals_find(&unit->scope_ranges, location.address);
    return number == NO_INTERVAL ? NULL : unit->scopes.items[number];
}

size_t binary_unit_count(struct binary *binary) {
    struct line_index *index = index_of(binary);
    return index ? index->units.count : 0;
}

struct line_rows binary_unit_rows(struct binary *binary, size_t unit_number) {
    struct unit *unit = &binary->lines->units.items[unit_number];
    if (!loaded(binary->lines, unit, &unit->has_rows, load_rows))
        return (struct line_rows){0};
    return (struct line_rows){.items = unit->rows.items, .count = unit->rows.count};
}
