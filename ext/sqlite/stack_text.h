// Gives SQLite call stacks as text. Consecutive stacks differ little, so each is written over an earlier one
// from where they part; and a function that gets such a text back can have the stack without reading it. That
// keeps deep stacks from costing time in proportion to their depth.
#pragma once

#include "decoder/trace/trace.h"
#include "ext/sqlite/api.h"

// SQLite still holds one text while it asks for the next, so several take turns. A zeroed set is empty.
struct stack_texts {
    struct stack_text *texts[4];
};

// A stack, and the trace that it lives as long as.
struct traced_stack {
    struct trace *trace;
    const struct call_stack *stack;
};

void stack_texts_give(struct stack_texts *texts, sqlite3_context *context, struct traced_stack given);
// Zeroed unless the value is one of the texts itself.
struct traced_stack stack_texts_recognise(const struct stack_texts *texts, sqlite3_value *value);
void stack_texts_clear(struct stack_texts *texts);
