// A segment tree over the mappings' edges. All mappings in a node cover the node's whole range, so they never
// lived at the same time and are sorted by it.
#include "decoder/process/address_tree.h"

// Node 1 is the root, and the leaf for the addresses from edge e on is node `edges.count + e`.
struct address_tree {
    const struct mapping *mappings;
    VECTOR(uint64_t) edges;
    uint32_t *node_starts; // node n lists entries[node_starts[n]] up to entries[node_starts[n + 1]]
    uint32_t *entries;
};

static int compare_addresses(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static size_t edges_up_to(const struct address_tree *tree, uint64_t address) {
    return PARTITION_POINT(i, 0, tree->edges.count, tree->edges.items[i] <= address);
}

static bool collect_edges(struct address_tree *tree, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!vector_push(&tree->edges, tree->mappings[i].region.start) ||
            !vector_push(&tree->edges, tree->mappings[i].region.end))
            return false;
    vector_sort(&tree->edges, compare_addresses);
    size_t distinct = 0;
    FOR_EACH (edge, &tree->edges)
        if (distinct == 0 || *edge != tree->edges.items[distinct - 1])
            tree->edges.items[distinct++] = *edge;
    tree->edges.count = distinct;
    return true;
}

// Counts the mapping at the node, or, once there are entries, fills the node's list from its end.
static void place(struct address_tree *tree, size_t node, uint32_t mapping) {
    if (tree->entries)
        tree->entries[--tree->node_starts[node]] = mapping;
    else
        tree->node_starts[node]++;
}

static void place_all(struct address_tree *tree, size_t count) {
    for (size_t i = count; i-- > 0;) {
        size_t low = tree->edges.count + edges_up_to(tree, tree->mappings[i].region.start) - 1;
        size_t high = tree->edges.count + edges_up_to(tree, tree->mappings[i].region.end) - 1;
        for (; low < high; low /= 2, high /= 2) {
            if (low & 1)
                place(tree, low++, (uint32_t)i);
            if (high & 1)
                place(tree, --high, (uint32_t)i);
        }
    }
}

static bool fill(struct address_tree *tree, size_t count) {
    if (!collect_edges(tree, count))
        return false;
    size_t nodes = 2 * tree->edges.count;
    tree->node_starts = allocate(nodes + 1, sizeof *tree->node_starts);
    if (!tree->node_starts)
        return false;
    place_all(tree, count);
    for (size_t node = 1; node <= nodes; node++)
        tree->node_starts[node] += tree->node_starts[node - 1];
    tree->entries = allocate(tree->node_starts[nodes], sizeof *tree->entries);
    if (!tree->entries)
        return false;
    place_all(tree, count);
    return true;
}

struct address_tree *address_tree_build(const struct mapping *mappings, size_t count) {
    struct address_tree *tree = NEW(struct address_tree);
    if (!tree)
        return NULL;
    tree->mappings = mappings;
    if (fill(tree, count))
        return tree;
    address_tree_free(tree);
    return NULL;
}

void address_tree_free(struct address_tree *tree) {
    if (!tree)
        return;
    vector_free(&tree->edges);
    free(tree->node_starts);
    free(tree->entries);
    free(tree);
}

uint64_t address_tree_next_edge(const struct address_tree *tree, uint64_t address) {
    size_t next = edges_up_to(tree, address);
    return next < tree->edges.count ? tree->edges.items[next] : UINT64_MAX;
}

const struct mapping *address_tree_next(const struct address_tree *tree, uint64_t address, int64_t moment) {
    const struct mapping *earliest = NULL;
    size_t edges = edges_up_to(tree, address);
    moment = MIN(moment, MOMENT_LAST - 1);
    for (size_t node = edges ? tree->edges.count + edges - 1 : 0; node > 0; node /= 2) {
        size_t end = tree->node_starts[node + 1];
        size_t first =
            PARTITION_POINT(i, tree->node_starts[node], end, tree->mappings[tree->entries[i]].died <= moment);
        if (first < end && (!earliest || tree->mappings[tree->entries[first]].born < earliest->born))
            earliest = &tree->mappings[tree->entries[first]];
    }
    return earliest;
}
