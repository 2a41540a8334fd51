// Reads what a row does not store: times, cycles and single instructions.
#include "decoder/etm/flow.h"

#include "decoder/base/reader.h"
#include "decoder/etm/a32.h"

static size_t marks_before(const mark_vector *marks, uint64_t after) {
    return PARTITION_POINT(i, 0, marks->count, marks->items[i].after < after);
}

bool flow_time(struct flow *flow, uint32_t position, int64_t *time, bool *is_exact) {
    const struct mark *marks = flow->times.items;
    size_t count = flow->times.count, next = flow->time_hint;
    uint32_t after = position + 1;
    if (count == 0)
        return false;
    if (next < count && marks[next].after < after) // with dense timestamps, mostly the one after
        next++;
    if ((next < count && marks[next].after < after) || (next > 0 && marks[next - 1].after >= after))
        next = marks_before(&flow->times, after);
    flow->time_hint = next;
    *is_exact = next < count && marks[next].after == after && marks[next].is_exact;
    if (next == 0 || next == count || marks[next].after == after) {
        *time = marks[MIN(next, count - 1)].value;
        return true;
    }
    const struct mark *before = &marks[next - 1];
    uint64_t span = (uint64_t)marks[next].value - (uint64_t)before->value;
    double share = (double)(after - before->after) / (double)(marks[next].after - before->after);
    *time = (int64_t)((uint64_t)before->value + MIN((uint64_t)((double)span * share), span));
    return true;
}

bool flow_timestamp(const struct flow *flow, uint32_t position, int64_t *counter) {
    size_t index = marks_before(&flow->timestamps, (uint64_t)position + 1);
    if (index == flow->timestamps.count || flow->timestamps.items[index].after != position + 1)
        return false;
    *counter = flow->timestamps.items[index].value;
    return true;
}

bool flow_cycles(const struct flow *flow, uint32_t first, uint32_t last, int64_t *cycles) {
    size_t start = marks_before(&flow->cycles, (uint64_t)first + 1),
           end = marks_before(&flow->cycles, (uint64_t)last + 2);
    if (start == end)
        return false;
    *cycles = flow->cycles.items[end - 1].value - (start ? flow->cycles.items[start - 1].value : 0);
    return true;
}

static const struct code_view *view_within(const struct flow *flow, const struct step *range,
                                           uint64_t address) {
    const struct link *link = step_link(flow, range);
    return address - link->from->start < link->from->end - link->from->start ? link->from : link->to;
}

size_t instruction_bytes(const struct flow *flow, struct instruction instruction, uint8_t bytes[4]) {
    const struct code_view *view = view_within(flow, instruction.range, instruction.place.pc);
    size_t got = code_span_read(&view->span, instruction.place.pc, bytes, 4);
    size_t size = range_isa(instruction.range) == ISA_T32 && got >= 2 ? t32_size(bytes[1]) : 4;
    return got >= size ? size : 0;
}

struct instruction flow_instruction(struct flow *flow, size_t row) {
    const uint32_t *before = flow->instructions_before.items;
    size_t index = flow->range_hint;
    if (row >= before[index + 1] && row < before[MIN(index + 2, flow->step_count)])
        index++;
    else if (row < before[index] || row >= before[index + 1])
        index = PARTITION_POINT(i, 0, flow->step_count, before[i + 1] <= row);
    flow->range_hint = index;

    const struct step *range = &flow->steps[index];
    uint32_t skipped = (uint32_t)row - before[index];
    struct instruction instruction = {.range = range,
                                      .place = view_place(step_link(flow, range)->from, range->from),
                                      .position = range->position + skipped};
    if (range_isa(range) != ISA_T32)
        instruction.place.pc += 4 * (uint64_t)skipped;
    for (uint8_t bytes[4]; range_isa(range) == ISA_T32 && skipped > 0; skipped--)
        instruction.place.pc += instruction_bytes(flow, instruction, bytes);
    instruction.place.mapping = view_within(flow, range, instruction.place.pc)->mapping;
    return instruction;
}

// A step that the fold has seen, and where its weight is.
struct fold_entry {
    uint64_t ends;
    uint32_t inverse; // of `link_and_flags`, so that a zeroed entry matches no step
    uint32_t output;
};

// The results of a fold, and its hash table.
struct folding {
    uint32_t *rows, *weights;
    VECTOR(struct fold_entry) table;
    unsigned bits;
};

// Sharing a slot only makes a step appear twice, so there is no probing.
__attribute__((always_inline)) static inline size_t fold(const struct flow *flow, size_t first, size_t end,
                                                         struct folding folding, bool has_stacks) {
    const struct step *steps = flow->steps;
    const struct call_stack **stacks = flow->stacks.items;
    size_t count = 0;
    for (size_t row = first; row < end; row++) {
        uint64_t ends = load_u64(&steps[row].from);
        uint32_t inverse = ~steps[row].link_and_flags;
        uint64_t key = ends + inverse + (has_stacks ? (uintptr_t)stacks[row] * 0x10001 : 0);
        struct fold_entry *entry = &folding.table.items[key * 0x9e3779b97f4a7c15 >> (64 - folding.bits)];
        if (entry->ends == ends && entry->inverse == inverse &&
            (!has_stacks || stacks[folding.rows[entry->output]] == stacks[row])) {
            folding.weights[entry->output]++;
            continue;
        }
        *entry = (struct fold_entry){.ends = ends, .inverse = inverse, .output = (uint32_t)count};
        folding.rows[count] = (uint32_t)row;
        folding.weights[count++] = 1;
    }
    return count;
}

size_t flow_fold(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights) {
    enum { MOST_BITS = 14, FEWEST_BITS = 8, FEW_ROWS = 2048 };
    const struct flow *flow = (struct flow *)batch;
    struct recycler *recycler = batch->stream->input->recycler;
    struct folding folding = {.bits = end - first > FEW_ROWS ? MOST_BITS : FEWEST_BITS};
    folding.rows = rows;
    folding.weights = weights;
    if (!vector_borrow(recycler, &folding.table, (size_t)1 << folding.bits))
        return 0;
    memset(folding.table.items, 0, sizeof(struct fold_entry) << folding.bits);
    size_t count =
        flow->stacks.count ? fold(flow, first, end, folding, true) : fold(flow, first, end, folding, false);
    vector_return(recycler, &folding.table);
    return count;
}

static size_t list_singly(size_t first, size_t end, uint32_t *rows, uint32_t *weights) {
    for (size_t row = first; row < end; row++) {
        rows[row - first] = (uint32_t)row;
        weights[row - first] = 1;
    }
    return end - first;
}

// Replaces each folded range by its instructions, from the last so that it can be done in place.
static size_t spread(const uint32_t *before, size_t range_count, uint32_t *rows, uint32_t *weights) {
    size_t count = 0;
    for (size_t i = 0; i < range_count; i++)
        count += before[rows[i] + 1] - before[rows[i]];
    for (size_t i = range_count, at = count; i-- > 0;) {
        uint32_t range = rows[i], weight = weights[i];
        for (uint32_t row = before[range + 1]; row-- > before[range];) {
            rows[--at] = row;
            weights[at] = weight;
        }
    }
    return count;
}

size_t flow_fold_instructions(struct batch *batch, size_t first, size_t end, uint32_t *rows,
                              uint32_t *weights) {
    const struct flow *flow = (struct flow *)batch;
    const uint32_t *before = flow->instructions_before.items;
    size_t first_whole = PARTITION_POINT(i, 0, flow->step_count, before[i] < first);
    size_t end_of_whole = PARTITION_POINT(i, 0, flow->step_count, before[i + 1] <= end);
    if (first_whole >= end_of_whole)
        return list_singly(first, end, rows, weights);
    size_t count = list_singly(first, before[first_whole], rows, weights);
    size_t range_count = flow_fold(batch, first_whole, end_of_whole, rows + count, weights + count);
    count += spread(before, range_count, rows + count, weights + count);
    return count + list_singly(before[end_of_whole], end, rows + count, weights + count);
}
