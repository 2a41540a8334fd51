// Packs the bits in which the tuples differ into one word each, and sorts those with a radix sort. Keys that
// do not fit are looked at only among ties. Text is first replaced by its rank.
#include "decoder/base/map.h"
#include "decoder/base/tuples.h"
#include "decoder/base/watch.h"

enum { FEW_ENTRIES = 16, MOST_DIGIT_BITS = 11, CHUNK_WORDS = 2048 };
enum { DIFFERS, REPEATS };

struct entry {
    uint64_t key;
    const uint64_t *tuple;
};

struct sorter {
    const struct tuple_layout *layout;
    const uint64_t *tuples;
    size_t count;
    struct entry *entries, *spare;
    uint64_t null_keys; // a bit for each that is NULL somewhere
    struct map ranks;   // of all text keys' pointers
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

static unsigned bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

// Most significant digit first, from the highest bit in which the keys differ. Leaves each entry within
// FEW_ENTRIES of its place.
static void radix_sort(struct entry *entries, struct entry *spare, size_t count) {
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].key ^ entries[0].key;
        is_sorted &= entries[i - 1].key <= entries[i].key;
    }
    if (is_sorted)
        return;
    unsigned bits = MIN(MIN(bit_length(count), MOST_DIGIT_BITS), bit_length(differing)),
             shift = bit_length(differing) - bits;
    uint32_t mask = (1U << bits) - 1, ends[mask + 2];
    memset(ends, 0, sizeof ends);
    for (size_t i = 0; i < count; i++)
        ends[(entries[i].key >> shift & mask) + 1]++;
    for (size_t digit = 1; digit <= mask; digit++)
        ends[digit] += ends[digit - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[entries[i].key >> shift & mask]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t digit = 0, start = 0; shift && digit <= mask; start = ends[digit++])
        if (ends[digit] - start > FEW_ENTRIES)
            radix_sort(entries + start, spare + start, ends[digit] - start);
}

// Each key is two fields: whether it is there, and then its value. A field is `bits` bits from `shift` on.
struct field {
    size_t key;
    bool is_value;
    unsigned shift, bits;
};

static struct field measure_field(const struct sorter *sorter, const struct entry *entries, size_t count,
                                  size_t number) {
    size_t key = number / 2;
    if (number % 2 == 0)
        return (struct field){key, false, (unsigned)key, sorter->null_keys >> key & 1};
    uint64_t any = 0, all = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        any |= entries[i].tuple[1 + key];
        all &= entries[i].tuple[1 + key] | -(entries[i].tuple[0] >> key & 1);
    }
    uint64_t differing = any & ~all;
    if (!differing || sorter->layout->text_keys >> key & 1)
        return (struct field){key, true, 0, differing ? bit_length(sorter->ranks.count) : 0};
    unsigned shift = (unsigned)__builtin_ctzll(differing);
    return (struct field){key, true, shift, bit_length(differing) - shift};
}

static void append_field(const struct sorter *sorter, struct entry *entries, size_t count,
                         struct field field) {
    bool is_text = field.is_value && sorter->layout->text_keys >> field.key & 1;
    uint64_t flip = !field.is_value ? UINT64_MAX
                    : is_text       ? 0
                                    : 1ULL << 63,
             mask = UINT64_MAX >> (64 - field.bits);
    flip = sorter->layout->descending_keys >> field.key & 1 ? ~flip : flip;
    size_t word = field.is_value ? 1 + field.key : 0;
    uint64_t last_text = 0, last_rank = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = entries[i].tuple[word];
        if (is_text && value != last_text)
            last_rank = map_number(&sorter->ranks, last_text = value);
        value = is_text ? last_rank : value;
        entries[i].key = entries[i].key << 1 << (field.bits - 1) | ((value ^ flip) >> field.shift & mask);
    }
}

// Makes the entries' keys from as many fields as fit, and returns the first that is left.
static size_t load_fields(const struct sorter *sorter, struct entry *entries, size_t count, size_t number) {
    for (size_t i = 0; i < count; i++)
        entries[i].key = 0;
    for (unsigned used = 0; number < 2 * sorter->layout->keys; number++) {
        struct field field = measure_field(sorter, entries, count, number);
        if ((used += field.bits) > 64)
            break;
        if (field.bits)
            append_field(sorter, entries, count, field);
    }
    return number;
}

// The entries agree on the fields before `first_field`. Leaves REPEATS in those that equal the one before.
static void sort_from(struct sorter *sorter, struct entry *entries, size_t count, size_t first_field) {
    if (count > 1024 && !keep_going())
        return;
    size_t next_field = load_fields(sorter, entries, count, first_field);
    if (count > FEW_ENTRIES)
        radix_sort(entries, sorter->spare, count);
    insertion_sort(entries, count);
    uint64_t before = ~entries[0].key;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = entries[i].key;
        entries[i].key = key == before ? REPEATS : DIFFERS;
        before = key;
    }
    for (size_t start = 0, end = 1; next_field < 2 * sorter->layout->keys && start < count; start = end++) {
        while (end < count && entries[end].key == REPEATS)
            end++;
        if (end - start > 1)
            sort_from(sorter, entries + start, end - start, next_field);
    }
}

static bool write_distinct(const struct sorter *sorter, struct tuple_sink sink) {
    enum { PREFETCH_DISTANCE = 16 };
    const struct tuple_layout *layout = sorter->layout;
    size_t width = tuple_width(layout), count = 0, room = CHUNK_WORDS / width;
    uint64_t chunk[CHUNK_WORDS];
    for (size_t i = 0; i < sorter->count; i++) {
        __builtin_prefetch(sorter->entries[MIN(i + PREFETCH_DISTANCE, sorter->count - 1)].tuple);
        const uint64_t *tuple = sorter->entries[i].tuple;
        if (sorter->entries[i].key == REPEATS) {
            tuple_absorb(layout, chunk + (count - 1) * width, tuple);
            continue;
        }
        if (count == room && !sink.take(sink.context, chunk, count))
            return false;
        count = count == room ? 1 : count + 1;
        tuple_copy(chunk + (count - 1) * width, tuple, width);
    }
    return sink.take(sink.context, chunk, count);
}

bool tuple_sort(const struct tuple_layout *layout, const uint64_t *tuples, size_t count, word_vector *scratch,
                struct tuple_sink sink) {
    struct sorter sorter = {layout, tuples, count, .entries = NULL};
    if (count && vector_reserve(scratch, 2 * count * sizeof(struct entry) / sizeof(uint64_t)) &&
        rank_texts(&sorter)) {
        sorter.entries = (struct entry *)scratch->items;
        sorter.spare = sorter.entries + count;
        for (size_t i = 0; i < count; i++) {
            sorter.entries[i].tuple = tuples + i * tuple_width(layout);
            sorter.null_keys |= sorter.entries[i].tuple[0];
        }
        sort_from(&sorter, sorter.entries, count, 0);
        if (!failed())
            write_distinct(&sorter, sink);
    }
    map_free(&sorter.ranks);
    return !failed();
}
