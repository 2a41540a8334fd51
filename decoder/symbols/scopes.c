// The functions of a compilation unit and the copies inlined into them.
#include "decoder/symbols/split_dwarf.h"

#include <dwarf.h>

enum { MAX_NESTING = 256 };

// The state of going through one unit's DIEs.
struct scope_walk {
    struct line_index *index;
    struct unit *unit;
    Dwarf_Files *files;
    bool is_split;
};

static uint32_t number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *mangled_name_of(Dwarf_Die *die) {
    const char *name = inherited_text(die, DW_AT_linkage_name);
    if (!name)
        name = inherited_text(die, DW_AT_MIPS_linkage_name);
    return name ? name : inherited_text(die, DW_AT_name);
}

// Returns the scope that the DIE's children lie in: a new one if the DIE has code.
static struct scope *add_scope(struct scope_walk *walk, Dwarf_Die *die, struct scope *caller) {
    struct line_index *index = walk->index;
    size_t ranges_before = index->pending_ranges.count;
    uint32_t number = (uint32_t)walk->unit->scopes.count;
    if (walk->is_split)
        add_split_die_ranges(index, die, number, &index->pending_ranges);
    else
        add_die_ranges(index, die, number, &index->pending_ranges);
    if (failed() || index->pending_ranges.count == ranges_before)
        return caller;
    struct scope *scope = ARENA_NEW(&index->arena, struct scope);
    if (!scope || !vector_push(&walk->unit->scopes, scope) || !libdw_has_room())
        return NULL;
    scope->mangled_name = mangled_name_of(die);
    if (walk->is_split && scope->mangled_name) // its file does not stay open
        scope->mangled_name = arena_text(&index->arena, scope->mangled_name, SIZE_MAX);
    if (caller && walk->files && dwarf_hasattr(die, DW_AT_call_file))
        scope->call_file = unit_path(index, walk->unit,
                                     dwarf_filesrc(walk->files, number_of(die, DW_AT_call_file), NULL, NULL));
    scope->caller = caller;
    scope->call_line = number_of(die, DW_AT_call_line);
    scope->call_column = number_of(die, DW_AT_call_column);
    return scope;
}

static void walk_children(struct scope_walk *walk, Dwarf_Die *parent, struct scope *enclosing, int depth) {
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        struct scope *scope = enclosing;
        if (tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && enclosing))
            scope = add_scope(walk, &die, tag == DW_TAG_subprogram ? NULL : enclosing);
        walk_children(walk, &die, scope, depth + 1);
    } while (!failed() && dwarf_siblingof(&die, &die) == 0);
}

bool unit_load_scopes(struct line_index *index, struct unit *unit) {
    struct scope_walk walk = {.index = index, .unit = unit};
    size_t file_count;
    move_discarded_lines(index, unit);
    if (dwarf_getsrcfiles(&unit->die, &walk.files, &file_count) != 0)
        walk.files = NULL;
    index->pending_ranges.count = 0;
    Dwarf_Die split_root;
    walk.is_split = split_unit_open(index, unit, &split_root);
    if (!failed() && libdw_has_room())
        walk_children(&walk, walk.is_split ? &split_root : &unit->die, NULL, 0);
    return !failed() && intervals_build(&unit->scope_ranges, &index->pending_ranges);
}
