// Cuts a function into basic blocks, and finds its loops.
#include "decoder/types/function.h"

static bool is_direct_branch(const struct step *step) {
    return step->operation.kind == DO_BRANCH || step->operation.kind == DO_BRANCH_IF;
}

static bool falls_through(const struct function *function, uint32_t index) {
    const struct step *step = &function->steps.items[index];
    if (index + 1 == function->steps.count || step[1].address != step->address + 4)
        return false;
    enum operation_kind kind = step->operation.kind;
    return kind != DO_BRANCH && kind != DO_BRANCH_INDIRECT && kind != DO_RETURN && !step->never_returns;
}

static uint32_t target_of(const struct function *function, const struct step *step) {
    return is_direct_branch(step) ? function_step_at(function, (uint64_t)step->operation.constant)
                                  : NO_INSTRUCTION;
}

static struct basic_block *block_at(struct function *function, uint32_t step) {
    return &function->blocks.items[function->steps.items[step].block - 1];
}

// Until they are numbered, `block` is one of these.
enum { ENTERED_INDIRECTLY = 1, ENTERED_DIRECTLY };

static void mark_block_starts(struct function *function) {
    struct step *steps = function->steps.items;
    steps[0].block = ENTERED_INDIRECTLY;
    for (uint32_t index = 0; index + 1 < function->steps.count; index++) {
        // Padding that nothing reaches must not make the code after it look reached.
        bool is_dead_padding = steps[index].block == ENTERED_INDIRECTLY && steps[index].operation.is_padding;
        if (!falls_through(function, index) || is_dead_padding)
            steps[index + 1].block = ENTERED_INDIRECTLY;
        else if (is_direct_branch(&steps[index]))
            steps[index + 1].block = ENTERED_DIRECTLY;
    }
    steps[function->entry].block = ENTERED_DIRECTLY;
    FOR_EACH (step, &function->steps) {
        uint32_t target = target_of(function, step);
        if (target != NO_INSTRUCTION)
            steps[target].block = ENTERED_DIRECTLY;
    }
}

static bool list_blocks(struct function *function) {
    mark_block_starts(function);
    size_t count = 0;
    FOR_EACH (step, &function->steps)
        count += step->block != 0;
    if (!vector_reserve(&function->blocks, count))
        return false;
    FOR_EACH (step, &function->steps) {
        if (!step->block)
            continue;
        struct basic_block *block = &function->blocks.items[function->blocks.count++];
        *block = (struct basic_block){.first = (uint32_t)(step - function->steps.items),
                                      .has_direct_entry = step->block == ENTERED_DIRECTLY};
        step->block = (uint32_t)function->blocks.count;
    }
    return true;
}

static void link_blocks(struct function *function) {
    FOR_EACH (block, &function->blocks) {
        bool is_last = block == vector_last(&function->blocks);
        uint32_t last = (is_last ? (uint32_t)function->steps.count : block[1].first) - 1;
        uint32_t target = target_of(function, &function->steps.items[last]);
        if (target != NO_INSTRUCTION)
            block->successors[EDGE_TAKEN] = block_at(function, target);
        if (falls_through(function, last))
            block->successors[EDGE_FALLING] = block + 1;
    }
}

// A depth-first search. An edge to a block that is still being searched closes a loop.
static void search_from(struct function *function, struct basic_block *block) {
    if (block->search.is_seen)
        return;
    block->search.is_seen = true;
    while (block) {
        if (block->search.next_edge == EDGE_COUNT) {
            block->search.is_done = true;
            function->order.items[function->order.count++] = block;
            block = block->search.parent;
            continue;
        }
        size_t edge = block->search.next_edge++;
        struct basic_block *next = block->successors[edge];
        block->is_back_edge[edge] = next && next->search.is_seen && !next->search.is_done;
        if (next && !next->search.is_seen) {
            next->search.is_seen = true;
            next->search.parent = block;
            block = next;
        }
    }
}

bool function_find_blocks(struct function *function) {
    if (!list_blocks(function) || !vector_reserve(&function->order, function->blocks.count))
        return false;
    link_blocks(function);
    search_from(function, block_at(function, function->entry));
    FOR_EACH (block, &function->blocks)
        if (!block->has_direct_entry)
            search_from(function, block);
    FOR_EACH (block, &function->blocks)
        search_from(function, block);
    return true;
}
