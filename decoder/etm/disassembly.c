#include "decoder/etm/disassembly.h"

#include "decoder/etm/layout.h"

enum { SHARD_COUNT = 64 };

// An opcode at an address, which branch targets in its text depend on.
struct known_instruction {
    uint64_t pc;
    uint32_t opcode;
    enum isa isa;
    const char *text;
};

// A part of the set with a lock of its own.
struct disassembly_shard {
    pthread_mutex_t lock;
    struct map instructions;
    struct arena arena;
};

// The instructions of one input.
struct disassembly {
    atomic_size_t bytes;
    struct disassembly_shard shards[SHARD_COUNT];
};

struct disassembly *disassembly_new(void) {
    return NEW(struct disassembly);
}

void disassembly_free(struct disassembly *disassembly) {
    for (size_t i = 0; disassembly && i < SHARD_COUNT; i++) {
        map_free(&disassembly->shards[i].instructions);
        arena_free(&disassembly->shards[i].arena);
    }
    free(disassembly);
}

static bool is_same_instruction(const void *object, const void *wanted) {
    const struct known_instruction *a = object, *b = wanted;
    return a->pc == b->pc && a->opcode == b->opcode && a->isa == b->isa;
}

static const char *add(const struct input *input, struct disassembly_shard *shard, uint64_t key,
                       struct known_instruction wanted, size_t size) {
    char line[DISASSEMBLY_SIZE] = "";
    if (disassemble(wanted.isa, (const uint8_t *)&wanted.opcode, size, wanted.pc, line))
        wanted.text = arena_text(&shard->arena, line, sizeof line);
    size_t cost = sizeof wanted + strlen(line) + 3 * sizeof(struct map_entry);
    if (atomic_fetch_add(&etm_layout_of(input)->disassembly->bytes, cost) > input->options->memory)
        fail("disassembly: too many distinct instructions for the memory option; raise it");
    struct known_instruction *known = failed() ? NULL : ARENA_NEW(&shard->arena, struct known_instruction);
    if (!known)
        return NULL;
    *known = wanted;
    return map_put(&shard->instructions, key, known) ? known->text : NULL;
}

const char *instruction_text(const struct flow *flow, struct instruction instruction) {
    const struct input *input = flow->batch.stream->input;
    uint8_t bytes[4] = {0};
    size_t size = instruction_bytes(flow, instruction, bytes);
    if (size == 0)
        return NULL;
    struct known_instruction wanted = {.pc = instruction.place.pc, .isa = range_isa(instruction.range)};
    memcpy(&wanted.opcode, bytes, size);
    uint64_t key = hash_mix(wanted.pc, (uint64_t)wanted.opcode << 32);
    struct disassembly_shard *shard = &etm_layout_of(input)->disassembly->shards[key % SHARD_COUNT];
    pthread_mutex_lock(&shard->lock);
    const struct known_instruction *known =
        map_find(&shard->instructions, &key, is_same_instruction, &wanted);
    const char *text = known ? known->text : add(input, shard, key, wanted, size);
    pthread_mutex_unlock(&shard->lock);
    return text;
}
