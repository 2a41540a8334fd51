// The DWARF expressions that unwinding tables use: for PLT stubs, signal frames, realigned stacks and SVE.
#include "decoder/unwind/thread_state.h"

#include <dwarf.h>

enum { MAX_DEPTH = 16 };

// The stack machine. After the first problem the rest of the expression is not run.
struct evaluator {
    const struct thread_state *state;
    uint64_t values[MAX_DEPTH];
    size_t depth;
    enum evaluation result;
};

static void push(struct evaluator *evaluator, uint64_t value) {
    if (evaluator->depth == MAX_DEPTH)
        evaluator->result = NOT_KNOWN;
    else
        evaluator->values[evaluator->depth++] = state_word(evaluator->state, value);
}

static uint64_t pop(struct evaluator *evaluator) {
    if (evaluator->depth)
        return evaluator->values[--evaluator->depth];
    evaluator->result = NOT_KNOWN;
    return 0;
}

static void push_slot(struct evaluator *evaluator, unsigned slot, uint64_t offset) {
    if (state_knows(evaluator->state, slot))
        push(evaluator, evaluator->state->values[slot] + offset);
    else
        evaluator->result = NOT_KNOWN;
}

static void push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset) {
    enum architecture architecture = evaluator->state->architecture;
    if ((architecture == ARCH_X86_64 && number == X86_64_PC) ||
        (architecture == ARCH_X86 && number == X86_PC))
        push(evaluator, evaluator->state->pc + offset);
    else if (architecture == ARCH_ARM64 && number == ARM64_DWARF_VECTOR_GRANULES)
        push_slot(evaluator, SLOT_VECTOR_GRANULES, offset);
    else if (number < SLOT_VECTOR_GRANULES)
        push_slot(evaluator, (unsigned)number, offset);
    else
        evaluator->result = NOT_KNOWN;
}

static void dereference(struct evaluator *evaluator) {
    uint64_t address = pop(evaluator), value = 0;
    if (evaluator->result == EVALUATED)
        evaluator->result = state_load(evaluator->state, address, &value);
    push(evaluator, value);
}

static void combine(struct evaluator *evaluator, uint8_t atom) {
    uint64_t right = pop(evaluator), left = pop(evaluator);
    switch (atom) {
    case DW_OP_plus: push(evaluator, left + right); break;
    case DW_OP_minus: push(evaluator, left - right); break;
    case DW_OP_mul: push(evaluator, left * right); break;
    case DW_OP_and: push(evaluator, left & right); break;
    case DW_OP_or: push(evaluator, left | right); break;
    case DW_OP_xor: push(evaluator, left ^ right); break;
    case DW_OP_shl: push(evaluator, right < 64 ? left << right : 0); break;
    case DW_OP_shr: push(evaluator, right < 64 ? left >> right : 0); break;
    case DW_OP_eq: push(evaluator, left == right); break;
    case DW_OP_ne: push(evaluator, left != right); break;
    case DW_OP_ge: push(evaluator, (int64_t)left >= (int64_t)right); break;
    case DW_OP_gt: push(evaluator, (int64_t)left > (int64_t)right); break;
    case DW_OP_le: push(evaluator, (int64_t)left <= (int64_t)right); break;
    case DW_OP_lt: push(evaluator, (int64_t)left < (int64_t)right); break;
    default: evaluator->result = NOT_KNOWN;
    }
}

static void run(struct evaluator *evaluator, const Dwarf_Op *operation) {
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31: push(evaluator, operation->atom - (uint64_t)DW_OP_lit0); break;
    case DW_OP_const1u ... DW_OP_consts: push(evaluator, operation->number); break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(evaluator, operation->atom - (uint64_t)DW_OP_breg0, operation->number);
        break;
    case DW_OP_bregx: push_register(evaluator, operation->number, operation->number2); break;
    case DW_OP_call_frame_cfa: push_slot(evaluator, SLOT_CFA, 0); break;
    case DW_OP_plus_uconst: push(evaluator, pop(evaluator) + operation->number); break;
    case DW_OP_deref: dereference(evaluator); break;
    case DW_OP_drop: pop(evaluator); break;
    case DW_OP_nop: break;
    default: combine(evaluator, operation->atom);
    }
}

enum evaluation evaluate_expression(const struct thread_state *state, const Dwarf_Op *operations,
                                    size_t count, uint64_t *value) {
    struct evaluator evaluator = {.state = state, .result = EVALUATED};
    for (size_t i = 0; i < count && evaluator.result == EVALUATED; i++)
        run(&evaluator, &operations[i]);
    if (evaluator.result == EVALUATED)
        *value = pop(&evaluator);
    return evaluator.result;
}
