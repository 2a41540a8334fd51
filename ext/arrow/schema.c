#include "ext/arrow/schema.h"

#include "ext/arrow/column_builder.h"

// What all the structs of one schema point into. It lasts until the last of them has been released.
struct schema_memory {
    atomic_size_t live_schemas;
    struct ArrowSchema *children[MAX_COLUMNS];
    struct ArrowSchema fields[MAX_COLUMNS], dictionaries[MAX_COLUMNS];
};

static void release_schema(struct ArrowSchema *schema) {
    struct schema_memory *memory = schema->private_data;
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            release_schema(schema->children[i]);
    if (schema->dictionary && schema->dictionary->release)
        release_schema(schema->dictionary);
    schema->release = NULL;
    if (--memory->live_schemas == 0)
        free(memory);
}

static struct ArrowSchema start_schema(struct schema_memory *memory, const char *format, const char *name) {
    memory->live_schemas++;
    return (struct ArrowSchema){
        .format = format,
        .name = name,
        .flags = ARROW_FLAG_NULLABLE,
        .release = release_schema,
        .private_data = memory,
    };
}

bool schema_export(const struct arrow_selection *selection, struct ArrowSchema *schema) {
    // Arrow's codes for int64, int32 indices, and binary.
    static const char *const formats[] = {[COLUMN_INTEGER] = "l",
                                          [COLUMN_TEXT] = "i",
                                          [COLUMN_STACK] = "i",
                                          [COLUMN_ANY] = "i",
                                          [COLUMN_BLOB] = "z"};
    static const char utf8_format[] = "u", struct_format[] = "+s";
    struct schema_memory *memory = NEW(struct schema_memory);
    if (!memory)
        return false;
    for (size_t i = 0; i < selection->columns.count; i++) {
        const struct column *column = selection->columns.items[i];
        memory->fields[i] = start_schema(memory, formats[column->type], column->name);
        memory->children[i] = &memory->fields[i];
        if (column_has_dictionary(column)) {
            memory->dictionaries[i] = start_schema(memory, utf8_format, "");
            memory->fields[i].dictionary = &memory->dictionaries[i];
        }
    }
    *schema = start_schema(memory, struct_format, "");
    schema->flags = 0;
    schema->n_children = (int64_t)selection->columns.count;
    schema->children = memory->children;
    return true;
}
