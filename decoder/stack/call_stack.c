#include "decoder/stack/call_stack.h"

#include "decoder/base/arena.h"
#include "decoder/base/map.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SHARD_COUNT = 64, MAP_BYTES_PER_ENTRY = 3 * sizeof(struct map_entry) };

// A part of the set with a lock of its own. A name's hash chooses it, so all stacks that end in one function
// share one copy of the name.
struct shard {
    pthread_mutex_t lock;
    struct map names, stacks;
    struct arena arena;
};

// A set of interned stacks.
struct call_stacks {
    size_t memory_limit;
    atomic_size_t memory_used;
    struct shard shards[SHARD_COUNT];
};

// A name as it was given, and as stacks show it.
struct frame_name {
    const char *given, *shown;
    size_t length;
};

struct call_stacks *call_stacks_new(size_t memory_limit) {
    struct call_stacks *stacks = NEW(struct call_stacks);
    if (stacks)
        stacks->memory_limit = memory_limit;
    return stacks;
}

void call_stacks_free(struct call_stacks *stacks) {
    for (size_t i = 0; stacks && i < SHARD_COUNT; i++) {
        map_free(&stacks->shards[i].names);
        map_free(&stacks->shards[i].stacks);
        arena_free(&stacks->shards[i].arena);
    }
    free(stacks);
}

static bool is_same_name(const void *object, const void *wanted) {
    const struct frame_name *a = object, *b = wanted;
    return a->length == b->length && memcmp(a->given, b->given, a->length) == 0;
}

static const char *without_semicolons(struct arena *arena, const char *name) {
    if (!name || !strchr(name, ';'))
        return name;
    char *copy = arena_text(arena, name, SIZE_MAX);
    for (char *at = copy; at && (at = strchr(at, ';'));)
        *at = ':';
    return copy;
}

static const char *intern_name(struct shard *shard, struct frame_name wanted, uint64_t key) {
    struct frame_name *name = map_find(&shard->names, &key, is_same_name, &wanted);
    if (name)
        return name->shown;
    name = ARENA_NEW(&shard->arena, struct frame_name);
    if (!name)
        return NULL;
    name->length = wanted.length;
    name->given = arena_text(&shard->arena, wanted.given, wanted.length);
    name->shown = without_semicolons(&shard->arena, name->given);
    return name->shown && map_put(&shard->names, key, name) ? name->shown : NULL;
}

static bool is_same_stack(const void *object, const void *wanted) {
    const struct call_stack *a = object, *b = wanted;
    return a->caller == b->caller && a->name == b->name && a->binary == b->binary && a->kind == b->kind;
}

static const struct call_stack *intern_stack(struct call_stacks *stacks, struct shard *shard,
                                             struct call_stack wanted) {
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)wanted.caller), (uintptr_t)wanted.name);
    struct call_stack *stack = map_find(&shard->stacks, &key, is_same_stack, &wanted);
    if (stack)
        return stack;
    if (atomic_fetch_add(&stacks->memory_used, sizeof *stack + MAP_BYTES_PER_ENTRY) > stacks->memory_limit) {
        fail("too many distinct call stacks for the memory option; raise it");
        return NULL;
    }
    stack = ARENA_NEW(&shard->arena, struct call_stack);
    if (!stack)
        return NULL;
    *stack = wanted;
    return map_put(&shard->stacks, key, stack) ? stack : NULL;
}

const struct call_stack *call_stack_push(struct call_stacks *stacks, const struct call_stack *caller,
                                         struct stack_frame frame, size_t name_length) {
    struct call_stack wanted = {.caller = caller,
                                .text_length =
                                    caller ? caller->text_length + strlen(";") + name_length : name_length,
                                .depth = caller ? caller->depth + 1 : 0,
                                .name_length = (uint32_t)name_length,
                                .binary = frame.binary,
                                .kind = frame.kind};
    uint64_t hash = hash_bytes(0, frame.name, name_length);
    struct shard *shard = &stacks->shards[hash % SHARD_COUNT];
    pthread_mutex_lock(&shard->lock);
    wanted.name = intern_name(shard, (struct frame_name){.given = frame.name, .length = name_length}, hash);
    const struct call_stack *stack = wanted.name ? intern_stack(stacks, shard, wanted) : NULL;
    pthread_mutex_unlock(&shard->lock);
    return stack;
}

void call_stack_write_over(const struct call_stack *stack, const struct call_stack *before, char *text) {
    text[stack->text_length] = 0;
    for (; stack; stack = stack->caller) {
        while (before && before->depth > stack->depth)
            before = before->caller;
        if (before == stack)
            return;
        memcpy(text + stack->text_length - stack->name_length, stack->name, stack->name_length);
        if (stack->caller)
            text[stack->caller->text_length] = ';';
    }
}

bool call_stack_format(const struct call_stack *stack, byte_vector *text) {
    if (!vector_reserve(text, stack->text_length + 1))
        return false;
    call_stack_write_over(stack, NULL, (char *)text->items + text->count);
    text->count += stack->text_length;
    return true;
}
