// pprof's profile format. Protocol buffers that follow each other read as one, so each item is written by
// itself.
#include "decoder/base/cancellation.h"
#include "ext/export/stack_export.h"
#include "pprof.pb-c.h"

#include <zlib.h>

// The profile so far. A function's id, its location's id and a binary's id are the index of its name.
struct pprof {
    struct exporter *exporter;
    const struct call_tree *tree;
    z_stream gzip;
    byte_vector packed;
    int64_t string_count;
    struct map function_ids, binary_ids;
    VECTOR(uint64_t) id_of_node, locations;
    VECTOR(int64_t) values;
};

static bool compress_packed(struct pprof *pprof, size_t size, int flush) {
    byte_vector *output = &pprof->exporter->text;
    pprof->gzip.next_in = pprof->packed.items;
    pprof->gzip.avail_in = (uInt)size;
    do {
        uint8_t chunk[16 * KIB];
        pprof->gzip.next_out = chunk;
        pprof->gzip.avail_out = sizeof chunk;
        deflate(&pprof->gzip, flush);
        if (!bytes_append(output, chunk, sizeof chunk - pprof->gzip.avail_out))
            return false;
    } while (pprof->gzip.avail_out == 0);
    return export_flush(pprof->exporter);
}

static bool write_item(struct pprof *pprof, Pprof__Profile item) {
    item.base.descriptor = &pprof__profile__descriptor;
    if (!vector_reserve(&pprof->packed, pprof__profile__get_packed_size(&item)))
        return false;
    return compress_packed(pprof, pprof__profile__pack(&item, pprof->packed.items), Z_NO_FLUSH);
}

static int64_t write_string(struct pprof *pprof, const char *string) {
    ProtobufCBinaryData bytes = {.len = strlen(string), .data = (uint8_t *)string};
    write_item(pprof, (Pprof__Profile){.n_strings = 1, .strings = &bytes});
    return pprof->string_count++;
}

static uint64_t binary_id(struct pprof *pprof, const char *path) {
    uint64_t known_id = map_number(&pprof->binary_ids, (uintptr_t)path);
    if (known_id || !path)
        return known_id;
    Pprof__Binary binary = PPROF__BINARY__INIT;
    binary.path = write_string(pprof, path);
    binary.id = (uint64_t)binary.path;
    binary.has_functions = true;
    write_item(pprof, (Pprof__Profile){.n_binaries = 1, .binaries = (Pprof__Binary *[]){&binary}});
    map_put_number(&pprof->binary_ids, (uintptr_t)path, binary.id);
    return binary.id;
}

static uint64_t write_function(struct pprof *pprof, const struct call_stack *frame) {
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = write_string(pprof, frame->name);
    function.id = (uint64_t)function.name;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function = function.id;
    Pprof__Line *lines[] = {&line};
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = function.id;
    location.binary = binary_id(pprof, frame->binary);
    location.n_lines = 1;
    location.lines = lines;
    write_item(pprof, (Pprof__Profile){.n_functions = 1,
                                       .functions = (Pprof__Function *[]){&function},
                                       .n_locations = 1,
                                       .locations = (Pprof__Location *[]){&location}});
    return function.id;
}

static uint64_t function_id(struct pprof *pprof, const struct call_node *node) {
    const struct call_stack *function = call_tree_function(pprof->tree, NULL, node);
    uint64_t id = map_number(&pprof->function_ids, (uintptr_t)function);
    if (id || !function)
        return id;
    id = write_function(pprof, function);
    map_put_number(&pprof->function_ids, (uintptr_t)function, id);
    return id;
}

static bool write_sample(struct pprof *pprof, const struct call_node *node, size_t unit) {
    pprof->locations.count = 0;
    for (const struct call_node *frame = node; call_node_depth(frame) > 1; frame = frame->parent)
        if (!vector_push(&pprof->locations, pprof->id_of_node.items[frame->number]))
            return false;
    memset(pprof->values.items, 0, pprof->values.count * sizeof *pprof->values.items);
    pprof->values.items[unit] = node->self[WEIGHT] < 0x1p63 ? (int64_t)node->self[WEIGHT] : INT64_MAX;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_locations = pprof->locations.count;
    sample.locations = pprof->locations.items;
    sample.n_values = pprof->values.count;
    sample.values = pprof->values.items;
    return write_item(pprof, (Pprof__Profile){.n_samples = 1, .samples = (Pprof__Sample *[]){&sample}});
}

static bool write_units(struct pprof *pprof) {
    const struct call_tree *tree = pprof->tree;
    for (size_t i = 1; i < tree->nodes.count && !failed(); i += tree->nodes.items[i]->size) {
        const char *name = tree->nodes.items[i]->stack->name;
        bool is_time = starts_with(name, "cpu-clock") || starts_with(name, "task-clock");
        Pprof__Unit unit = PPROF__UNIT__INIT;
        unit.name = write_string(pprof, name);
        unit.measured_in = write_string(pprof, is_time ? "nanoseconds" : "count");
        write_item(pprof, (Pprof__Profile){.n_units = 1, .units = (Pprof__Unit *[]){&unit}});
        vector_push(&pprof->values, 0);
    }
    return !failed();
}

static bool write_nodes(struct pprof *pprof) {
    if (!vector_reserve(&pprof->id_of_node, pprof->tree->nodes.count))
        return false;
    size_t units = 0;
    FOR_EACH (each, &pprof->tree->nodes) {
        const struct call_node *node = *each;
        units += call_node_depth(node) == 1;
        if (call_node_depth(node) > 1)
            pprof->id_of_node.items[node->number] = function_id(pprof, node);
        if (failed() || !keep_going() || (node->self[WEIGHT] > 0 && !write_sample(pprof, node, units - 1)))
            return false;
    }
    return true;
}

static bool print_pprof(struct exporter *exporter, const struct call_tree *tree) {
    enum { WITH_GZIP_HEADER = 16, DEFAULT_MEMORY_LEVEL = 8 };
    struct pprof pprof = {.exporter = exporter, .tree = tree};
    if (deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return fail_memory();
    write_string(&pprof, ""); // the format's first string is empty
    bool is_good = write_units(&pprof) && write_nodes(&pprof) && compress_packed(&pprof, 0, Z_FINISH);
    deflateEnd(&pprof.gzip);
    vector_free(&pprof.packed);
    vector_free(&pprof.id_of_node);
    vector_free(&pprof.locations);
    vector_free(&pprof.values);
    map_free(&pprof.function_ids);
    map_free(&pprof.binary_ids);
    return is_good;
}

bool write_pprof(struct exporter *exporter) {
    exporter->is_binary_data = true;
    return export_stacks(exporter, BY_BINARY, print_pprof);
}
