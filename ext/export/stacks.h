// Weights added up by stack: frames, root first, joined by semicolons.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/map.h"

struct stack {
    double weight;
    size_t length;
    const char *text;
};

struct stacks {
    VECTOR(struct stack *) list;
    struct map by_text;
    struct arena arena;
};

bool stacks_add(struct stacks *stacks, const char *text, size_t length, double weight);
// Frame by frame, so that stacks with the same callers are adjacent.
void stacks_sort(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
