// Names of types, much as C writes them.
#include "decoder/base/printable.h"
#include "decoder/types/type.h"

#include <dwarf.h>
#include <inttypes.h>

static bool is_same_text(const void *object, const void *wanted) {
    return strcmp(object, wanted) == 0;
}

const char *types_keep_text(struct types *types) {
    if (!bytes_format(&types->text, "%s", ""))
        return NULL;
    char *text = (char *)types->text.items;
    make_printable(text);
    uint64_t key = hash_text(text);
    const char *kept = map_find(&types->texts, &key, is_same_text, text);
    if (kept)
        return kept;
    kept = arena_text(&types->arena, text, SIZE_MAX);
    return kept && map_put(&types->texts, key, kept) ? kept : NULL;
}

static bool has_scoped_names(Dwarf_Die *unit) {
    int language = dwarf_srclang(unit);
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

// DWARF has no links to parents, but a DIE lies within the last child that starts at or before it.
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *wanted) {
    Dwarf_Die child;
    if (dwarf_child(scope, &child) != 0 || child.addr > wanted->addr)
        return false;
    *scope = child;
    while (dwarf_siblingof(&child, &child) == 0 && child.addr <= wanted->addr)
        *scope = child;
    return scope->addr != wanted->addr;
}

static void write_scopes(struct types *types, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Die declaration, scope;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), &declaration))
        declaration = *die;
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL) || !has_scoped_names(&scope))
        return;
    for (int depth = 0; depth < MAX_TYPE_DEPTH && step_towards(&scope, &declaration); depth++) {
        const char *name = die_name(&scope);
        if (name)
            bytes_format(&types->text, "%s::", name);
    }
}

static const char *keyword_of(Dwarf_Die *die) {
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type: return "struct ";
    case DW_TAG_class_type: return "class ";
    case DW_TAG_union_type: return "union ";
    case DW_TAG_enumeration_type: return "enum ";
    default: return "";
    }
}

// The first few members tell anonymous types apart.
static void write_anonymous(struct types *types, Dwarf_Die *die) {
    const int shown = 2;
    int count = 0;
    Dwarf_Die child;
    bytes_format(&types->text, "{");
    for (int status = dwarf_child(die, &child); status == 0 && count <= shown;
         status = dwarf_siblingof(&child, &child)) {
        const char *name = die_name(&child);
        if (!name)
            continue;
        bytes_format(&types->text, "%s%s", count ? ", " : "", count < shown ? name : "...");
        count++;
    }
    bytes_format(&types->text, "}");
}

static void write_plain(struct types *types, struct type *type) {
    if (type->alias) {
        bytes_format(&types->text, "%s", type->alias);
        return;
    }
    const char *name = die_name(&type->die);
    bytes_format(&types->text, "%s", keyword_of(&type->die));
    if (dwarf_tag(&type->die) != DW_TAG_base_type)
        write_scopes(types, &type->die);
    if (name)
        bytes_format(&types->text, "%s", name);
    else
        write_anonymous(types, &type->die);
}

static const char *name_at_depth(struct types *types, struct type *type, int depth) {
    if (!type || depth > MAX_TYPE_DEPTH)
        return "void";
    if (type->name)
        return type->name;
    bool is_derived = type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION;
    const char *target = is_derived ? name_at_depth(types, type_target(types, type), depth + 1) : "";
    if (!target)
        return NULL;
    types->text.count = 0;
    if (type->kind == TYPE_POINTER)
        bytes_format(&types->text, "%s%s*", target, ends_with(target, "*") ? "" : " ");
    else if (type->kind == TYPE_ARRAY)
        bytes_format(&types->text, "%s[%" PRId64 "]", target, type->size / type->target->size);
    else if (type->kind == TYPE_FUNCTION)
        bytes_format(&types->text, "%s ()", target);
    else
        write_plain(types, type);
    type->name = failed() ? NULL : types_keep_text(types);
    return type->name;
}

const char *type_name(struct types *types, struct type *type) {
    return name_at_depth(types, type, 0);
}
