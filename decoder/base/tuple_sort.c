// Sorts by one key at a time, with a radix sort, going on to the next key only among ties. Text is first
// replaced by its rank.
#include "decoder/base/map.h"
#include "decoder/base/tuples.h"
#include "decoder/base/watch.h"

enum { FEW_ENTRIES = 24, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

struct entry {
    uint64_t key;
    const uint64_t *tuple;
};

struct sorter {
    const struct tuple_layout *layout;
    const uint64_t *tuples;
    size_t count;
    struct entry *entries, *spare;
    struct map ranks; // of all text keys' pointers
};

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool rank_texts(struct sorter *sorter) {
    VECTOR(const char *) texts = {0};
    size_t width = tuple_width(sorter->layout);
    bool ok = true;
    for (uint64_t keys = sorter->layout->text_keys; keys; keys &= keys - 1)
        for (size_t i = 0; ok && i < sorter->count; i++) {
            uint64_t text = sorter->tuples[i * width + 1 + (size_t)__builtin_ctzll(keys)];
            bool repeats =
                i > 0 && text == sorter->tuples[(i - 1) * width + 1 + (size_t)__builtin_ctzll(keys)];
            if (text && !repeats && !map_number(&sorter->ranks, text))
                ok = map_put_number(&sorter->ranks, text, 1) && vector_push(&texts, (const char *)text);
        }
    vector_sort(&texts, compare_texts);
    for (size_t i = 0, rank = 0; ok && i < texts.count; i++) {
        rank += i == 0 || strcmp(texts.items[i - 1], texts.items[i]) != 0;
        ok = map_put_number(&sorter->ranks, (uintptr_t)texts.items[i], rank);
    }
    vector_free(&texts);
    return ok;
}

static void insertion_sort(struct entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > moving.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

// Most significant digit first, starting at the highest bit in which the keys differ.
static void radix_sort(struct entry *entries, struct entry *spare, size_t count) {
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].key ^ entries[0].key;
        is_sorted &= entries[i - 1].key <= entries[i].key;
    }
    if (is_sorted || count <= FEW_ENTRIES) {
        insertion_sort(entries, is_sorted ? 0 : count);
        return;
    }
    unsigned shift = (unsigned)MAX(64 - __builtin_clzll(differing) - DIGIT_BITS, 0);
    uint32_t ends[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        ends[(entries[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        ends[digit] += ends[digit - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[(entries[i].key >> shift) % DIGITS]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t digit = 0, start = 0; shift && digit < DIGITS; start = ends[digit++])
        if (ends[digit] - start > 1)
            radix_sort(entries + start, spare + start, ends[digit] - start);
}

// Moves the entries whose key is NULL to their end of the order, and returns the others.
static struct entry *load_keys(struct sorter *sorter, struct entry *entries, size_t *count, size_t key) {
    bool is_text = sorter->layout->text_keys >> key & 1,
         descends = sorter->layout->descending_keys >> key & 1;
    size_t in_front = 0;
    uint64_t last_text = 0, last_rank = 0;
    for (size_t i = 0; i < *count; i++) {
        const uint64_t *tuple = entries[i].tuple;
        if (is_text && tuple[1 + key] != last_text)
            last_rank = map_number(&sorter->ranks, last_text = tuple[1 + key]);
        uint64_t value = is_text ? last_rank : tuple[1 + key] ^ 1ULL << 63;
        struct entry entry = {descends ? ~value : value, tuple};
        bool goes_in_front = (tuple[0] >> key & 1) != descends;
        entries[i] = goes_in_front ? entries[in_front] : entry;
        if (goes_in_front)
            entries[in_front++] = entry;
    }
    *count = descends ? in_front : *count - in_front;
    return descends ? entries : entries + in_front;
}

static void sort_from_key(struct sorter *sorter, struct entry *entries, size_t count, size_t key) {
    if (count < 2 || key == sorter->layout->keys || (count > 1024 && !keep_going()))
        return;
    size_t present = count;
    struct entry *first = load_keys(sorter, entries, &present, key);
    sort_from_key(sorter, first == entries ? entries + present : entries, count - present, key + 1);
    radix_sort(first, sorter->spare, present);
    for (size_t start = 0, end = 1; key + 1 < sorter->layout->keys && start < present; start = end++) {
        while (end < present && first[end].key == first[start].key)
            end++;
        sort_from_key(sorter, first + start, end - start, key + 1);
    }
}

static bool write_distinct(const struct sorter *sorter, struct tuple_store *sorted) {
    enum { PREFETCH_DISTANCE = 16 };
    uint64_t pending[MAX_TUPLE_WIDTH];
    for (size_t i = 0; i < sorter->count;) {
        __builtin_prefetch(sorter->entries[MIN(i + PREFETCH_DISTANCE, sorter->count - 1)].tuple);
        const uint64_t *tuple = sorter->entries[i].tuple;
        while (++i < sorter->count &&
               tuple_compare(sorter->layout, 0, sorter->layout->keys, tuple, sorter->entries[i].tuple) == 0) {
            if (tuple != pending)
                tuple = memcpy(pending, tuple, tuple_width(sorter->layout) * sizeof *pending);
            tuple_absorb(sorter->layout, pending, sorter->entries[i].tuple);
        }
        if (!tuple_store_append(sorted, tuple))
            return false;
    }
    return tuple_store_finish(sorted);
}

bool tuple_sort(const uint64_t *tuples, size_t count, struct tuple_store *sorted) {
    struct sorter sorter = {&sorted->layout, tuples, count,
                            .entries = allocate(2 * count, sizeof(struct entry))};
    if (sorter.entries && rank_texts(&sorter)) {
        sorter.spare = sorter.entries + count;
        for (size_t i = 0; i < count; i++)
            sorter.entries[i].tuple = tuples + i * tuple_width(sorter.layout);
        sort_from_key(&sorter, sorter.entries, count, 0);
        if (!failed())
            write_distinct(&sorter, sorted);
    }
    free(sorter.entries);
    map_free(&sorter.ranks);
    return !failed();
}
