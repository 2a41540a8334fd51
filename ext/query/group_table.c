#include "ext/query/group_table.h"

// The products do not wait for each other.
static uint32_t hash_of(const uint64_t *tuple, size_t keys) {
    uint64_t hash = tuple[0];
    for (size_t i = 1; i <= keys; i++)
        hash += tuple[i] * (0x9e3779b97f4a7c15 + i * 0x4a39b70d2c1b3c6e);
    return (uint32_t)((hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32);
}

static bool have_equal_keys(const uint64_t *a, const uint64_t *b, size_t keys) {
    uint64_t difference = 0;
    for (size_t word = 0; word <= keys; word++)
        difference |= a[word] ^ b[word];
    return difference == 0;
}

static void place_slot(struct group_slot *slots, size_t slot_count, struct group_slot slot) {
    size_t index = slot.hash & (slot_count - 1);
    while (slots[index].number)
        index = (index + 1) & (slot_count - 1);
    slots[index] = slot;
}

static bool make_slots_for(struct group_table *table, size_t count) {
    size_t slot_count = MAX(table->slot_count, 64);
    while (slot_count < 2 * count)
        slot_count *= 4;
    if (slot_count == table->slot_count)
        return true;
    struct group_slot *slots = allocate(slot_count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->slot_count; i++)
        if (table->slots[i].number)
            place_slot(slots, slot_count, table->slots[i]);
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return true;
}

// Returns the number that the tuple had already, or 0 if it is new.
static uint32_t add_one(struct group_table *table, const struct tuple_layout *layout, const uint64_t *tuple,
                        uint32_t hash) {
    const size_t width = tuple_width(layout), mask = table->slot_count - 1;
    size_t index = hash & mask;
    for (; table->slots[index].number; index = (index + 1) & mask) {
        struct group_slot slot = table->slots[index];
        uint64_t *known = table->words.items + (slot.number - 1) * width;
        if (slot.hash == hash && have_equal_keys(known, tuple, layout->keys)) {
            tuple_absorb(layout, known, tuple);
            return slot.number;
        }
    }
    tuple_copy(table->words.items + table->count * width, tuple, width);
    table->slots[index] = (struct group_slot){.hash = hash, .number = (uint32_t)++table->count};
    return 0;
}

// There is room for all of them. Returns the hits on old tuples.
static size_t add_all(struct group_table *shared, struct tuple_layout layout, const uint64_t *tuples,
                      size_t count, size_t old) {
    struct group_table table = *shared; // a copy stays in registers
    const size_t width = tuple_width(&layout), mask = table.slot_count - 1;
    uint32_t hashes[TUPLES_AT_A_TIME];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_of(tuples + i * width, layout.keys);
        __builtin_prefetch(&table.slots[hashes[i] & mask]);
    }
    for (size_t i = 0; table.count > CACHED_TUPLES && i < count; i++)
        __builtin_prefetch(table.words.items + (MAX(table.slots[hashes[i] & mask].number, 1) - 1) * width);

    size_t old_hits = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t number = add_one(&table, &layout, tuples + i * width, hashes[i]);
        old_hits += number - 1 < old;
    }
    shared->count = table.count;
    return old_hits;
}

bool group_table_add(struct group_table *table, const struct tuple_layout *layout, const uint64_t *tuples,
                     size_t count, size_t old, size_t *old_hits) {
    if (!vector_reserve(&table->words, count * tuple_width(layout)) ||
        !make_slots_for(table, table->count + count))
        return false;
    *old_hits += add_all(table, *layout, tuples, count, old);
    table->words.count = table->count * tuple_width(layout);
    return true;
}

bool group_table_append(struct group_table *table, size_t width, const uint64_t *tuples, size_t count) {
    if (!vector_reserve(&table->words, count * width))
        return false;
    memcpy(table->words.items + table->words.count, tuples, count * width * sizeof *tuples);
    table->words.count += count * width;
    table->count += count;
    return true;
}

void group_table_empty(struct group_table *table, bool will_hash) {
    table->count = table->words.count = 0;
    if (will_hash && table->slots)
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
}

void group_table_free(struct group_table *table) {
    vector_free(&table->words);
    free(table->slots);
    *table = (struct group_table){0};
}
