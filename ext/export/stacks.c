#include "ext/export/stacks.h"

static bool has_text(const void *object, const void *wanted) {
    const struct stack *a = object, *b = wanted;
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

bool stacks_add(struct stacks *stacks, const char *text, size_t length, double weight) {
    if (weight <= 0)
        return true;
    uint64_t key = hash_bytes(0, text, length);
    struct stack *stack = map_find(&stacks->by_text, &key, has_text, &(struct stack){0, length, text});
    if (stack) {
        stack->weight += weight;
        return true;
    }
    if (!(stack = arena_allocate(&stacks->arena, sizeof *stack + length + 1)))
        return false;
    *stack = (struct stack){weight, length, memcpy(stack + 1, text, length)};
    return map_put(&stacks->by_text, key, stack) && vector_push(&stacks->list, stack);
}

static int rank_at(const struct stack *stack, size_t at) {
    return at == stack->length ? -2 : stack->text[at] == ';' ? -1 : (uint8_t)stack->text[at];
}

static int compare_stacks(const void *left, const void *right) {
    const struct stack *a = *(struct stack *const *)left, *b = *(struct stack *const *)right;
    size_t at = 0;
    while (at < a->length && at < b->length && a->text[at] == b->text[at])
        at++;
    return rank_at(a, at) - rank_at(b, at);
}

void stacks_sort(struct stacks *stacks) {
    vector_sort(&stacks->list, compare_stacks);
}

void stacks_free(struct stacks *stacks) {
    vector_free(&stacks->list);
    map_free(&stacks->by_text);
    arena_free(&stacks->arena);
}
