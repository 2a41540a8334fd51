#include "decoder/unwind/unwind.h"

#include "decoder/recording/perf_format.h"

// Only signal frames can lead round in a circle, since all others must lie further up the stack.
enum { MAX_SIGNAL_FRAMES = 64 };

static const struct rule without_binary = {.end = CHAIN_NO_BINARY, .may_be_resumed = true};
static const struct rule outside_code = {.end = CHAIN_NO_BINARY};

// The state of unwinding one stack.
struct walk {
    const struct unwind_context *context;
    struct thread_state *state;
    struct frame frame;
    bool is_thumb;
    uint64_t lowest_stack; // below which the frame cannot reach
    unsigned signal_frames;
    struct rule made_up; // for code without a file
};

static struct place code_at(const struct unwind_context *context, uint64_t address) {
    struct place place =
        place_at(context->mappings, context->who, address, (struct window){context->moment, context->moment});
    if (place.mapping && !(place.mapping->region.permissions & PERMISSION_EXECUTE))
        place.mapping = NULL;
    return place;
}

// The code takes the bits above those of an address, and the recording does not say how many those are.
uint64_t without_signature(const struct unwind_context *context, uint64_t address) {
    static const unsigned address_sizes[] = {52, 48, 47, 42, 39, 36};
    if (!(address >> address_sizes[COUNT_OF(address_sizes) - 1]))
        return address;
    for (size_t i = 0; i < COUNT_OF(address_sizes); i++) {
        uint64_t plain = bits_of(address, address_sizes[i] - 1, 0);
        if (code_at(context, plain).mapping || code_at(context, plain - 1).mapping)
            return plain;
    }
    return address;
}

// JIT compilers keep frame pointers for the sake of profilers, and there is nothing else to go by.
static const struct rule *rule_without_file(struct walk *walk, const struct mapped_file *file) {
    walk->made_up = (struct rule){.may_be_resumed = true};
    bool has_frame_pointer = file->kind == FILE_JIT && !file->is_art_cache &&
                             rule_for_frame_pointer(walk->state->architecture, &walk->made_up);
    return has_frame_pointer ? &walk->made_up : &without_binary;
}

// NULL on failure.
static const struct rule *rule_of_frame(struct walk *walk) {
    struct place place = code_at(walk->context, frame_instruction(walk->frame));
    if (!place.mapping &&
        walk->frame.is_return_address) // a signal handler may return to a mapping's first byte
        place = code_at(walk->context, walk->frame.address);
    if (!place.mapping)
        return &outside_code;
    struct rule_request request = {.architecture = walk->state->architecture,
                                   .location = place_location(place),
                                   .is_return_address = walk->frame.is_return_address,
                                   .is_thumb = walk->is_thumb};
    const struct binary *binary = request.location.binary;
    if (!binary || !binary->image.file ||
        binary->image.summary.machine != machine_models[request.architecture].elf_machine)
        return rule_without_file(walk, place.mapping->region.file);
    request.location.address += walk->frame.address - place.pc;
    return find_rule(&request);
}

static inline enum evaluation evaluate(const struct thread_state *state, const struct operand *operand,
                                       uint64_t *value) {
    enum evaluation result = NOT_KNOWN;
    if (operand->kind == OPERAND_SUM && state_knows(state, operand->base)) {
        *value = state_word(state, state->values[operand->base] + (uint64_t)(int64_t)operand->offset);
        result = EVALUATED;
    } else if (operand->kind == OPERAND_EXPRESSION) {
        result = evaluate_expression(state, operand->operations, (size_t)operand->offset, value);
    }
    return result == EVALUATED && operand->is_loaded ? state_load(state, *value, value) : result;
}

// After a step by the frame pointer on arm64, the stack pointer is unknown. But a function that saves the
// pair of frame pointer and link register has pointed the former at it.
static bool find_cfa_by_frame_record(const struct thread_state *state, const struct rule *rule,
                                     uint64_t *cfa) {
    if (state->architecture != ARCH_ARM64 || state_knows(state, ARM64_SP) || !state_knows(state, ARM64_FP))
        return false;
    for (size_t i = 0; i < rule->count; i++) {
        const struct operand *saved = &rule->registers[i];
        if (saved->target == ARM64_FP && saved->kind == OPERAND_SUM && saved->base == SLOT_CFA) {
            *cfa = state->values[ARM64_FP] - (uint64_t)(int64_t)saved->offset;
            return rule->return_address.offset == saved->offset + (int64_t)sizeof(uint64_t);
        }
    }
    return false;
}

// Tables often still list a register that an epilogue has popped, whose slot is then below the stack pointer.
static void restore_registers(struct thread_state *state, const struct rule *rule) {
    uint64_t values[SLOT_COUNT];
    enum evaluation results[SLOT_COUNT];
    for (size_t i = 0; i < rule->count; i++)
        results[i] = evaluate(state, &rule->registers[i], &values[i]);
    state_set(state, machine_models[state->architecture].stack_pointer, state->values[SLOT_CFA]);
    for (size_t i = 0; i < rule->count; i++) {
        if (results[i] == EVALUATED)
            state_set(state, rule->registers[i].target, values[i]);
        else if (results[i] != BELOW_DUMP)
            state->known &= ~((uint64_t)1 << rule->registers[i].target);
    }
}

// A function that has made a call has a frame, in which it has saved its return address.
static bool makes_progress(struct walk *walk, const struct rule *rule, uint64_t cfa) {
    if (rule->origin == FRAME_SIGNAL_CONTEXT)
        return ++walk->signal_frames <= MAX_SIGNAL_FRAMES;
    if (cfa % machine_models[walk->state->architecture].word_size)
        return false;
    return walk->frame.is_return_address ? cfa > walk->lowest_stack : cfa >= walk->lowest_stack;
}

static void enter_caller(struct walk *walk, const struct rule *rule, uint64_t address) {
    struct thread_state *state = walk->state;
    bool was_interrupted = rule->origin == FRAME_SIGNAL_CONTEXT;
    unsigned stack_pointer = machine_models[state->architecture].stack_pointer;
    walk->lowest_stack = state->values[state_knows(state, stack_pointer) ? stack_pointer : SLOT_CFA];
    walk->is_thumb = state->architecture == ARCH_ARM && address & 1;
    if (state->architecture == ARCH_ARM64)
        address = without_signature(walk->context, address);
    state->pc = address - walk->is_thumb;
    walk->frame = (struct frame){.address = state->pc,
                                 .mode = MODE_USER,
                                 .origin = rule->origin,
                                 .is_return_address = !was_interrupted};
}

// A frame pointer that leads out of the copy may as well be no frame pointer at all.
static enum chain_end why_not_known(const struct walk *walk, const struct rule *rule,
                                    enum evaluation result) {
    const struct thread_state *state = walk->state;
    bool is_near = state->values[SLOT_CFA] - state->stack_start < 8 * MIB;
    bool has_left_dump = result == BEYOND_DUMP || (result == BELOW_DUMP && walk->signal_frames);
    return has_left_dump && (rule->is_exact || is_near) ? CHAIN_DUMP_ENDED : CHAIN_NO_RULE;
}

// Moves the walk on to the caller, and returns 0; or returns why there is none. `*is_sure` is false where the
// caller has to prove itself.
static enum chain_end step(struct walk *walk, const struct rule *rule, bool *is_sure) {
    struct thread_state *state = walk->state;
    if (rule->end)
        return rule->end;
    uint64_t cfa = 0, address = 0;
    state->known &= ~((uint64_t)1 << SLOT_CFA);
    enum evaluation result = evaluate(state, &rule->cfa, &cfa);
    *is_sure = rule->is_exact && result == EVALUATED;
    if (result != EVALUATED && !find_cfa_by_frame_record(state, rule, &cfa))
        return why_not_known(walk, rule, result);
    state_set(state, SLOT_CFA, cfa);
    result = evaluate(state, &rule->return_address, &address);
    if (result != EVALUATED)
        return why_not_known(walk, rule, result);
    if (!address && *is_sure)
        return CHAIN_COMPLETE;
    bool is_in_register = rule->return_address.kind == OPERAND_SUM && !rule->return_address.is_loaded;
    bool may_repeat = is_in_register && walk->frame.is_return_address; // it reads nothing that could end it
    if (!address || !makes_progress(walk, rule, cfa) ||
        (may_repeat && address - walk->is_thumb == walk->frame.address))
        return CHAIN_NO_RULE;
    if (may_repeat && cfa - state->stack_start > state->stack_size)
        return CHAIN_DUMP_ENDED;
    restore_registers(state, rule);
    enter_caller(walk, rule, address);
    return 0;
}

bool unwind(const struct unwind_context *context, struct thread_state *state, frame_vector *frames,
            enum chain_end *end) {
    struct walk walk; // without an initialiser, which would clear `made_up` for every sample
    walk.context = context;
    walk.state = state;
    walk.frame = (struct frame){.address = state->pc, .mode = MODE_USER, .origin = FRAME_REGISTERS};
    walk.is_thumb = false;
    walk.lowest_stack = state->stack_start;
    walk.signal_frames = 0;
    bool is_sure = true;
    for (*end = 0; !*end;) {
        const struct rule *rule = rule_of_frame(&walk);
        if (!rule)
            return false;
        if (!is_sure && !rule->may_be_resumed) {
            *end = CHAIN_NO_RULE;
            break;
        }
        // The handler's return address follows no call.
        if (rule->origin == FRAME_SIGNAL_CONTEXT)
            walk.frame.is_return_address = false;
        if (!vector_push(frames, walk.frame))
            return false;
        *end = step(&walk, rule, &is_sure);
    }
    return !failed();
}

bool returns_by_link_register(const struct unwind_context *context, uint64_t pc) {
    struct thread_state state = {.architecture = ARCH_ARM64};
    struct walk walk = {.context = context, .state = &state, .frame = {.address = pc}};
    const struct rule *rule = rule_of_frame(&walk);
    return rule && !rule->end && is_register(rule->return_address, ARM64_LR);
}
