// Packs the bits in which the tuples differ into one word each, and sorts those with a radix sort. Keys that
// do not fit are looked at only among ties. Text is first replaced by its rank.
#include "decoder/base/cancellation.h"
#include "decoder/base/map.h"
#include "ext/query/tuples.h"

enum { FEW_ENTRIES = 16, MOST_DIGIT_BITS = 11, CHUNK_WORDS = 2048 };
// Passes over the keys go a tile of entries at a time, while its tuples are in the cache.
enum { TILE_SIZE = 128 };
enum { DIFFERS, REPEATS };

// A tuple, with the bits that it is being sorted by.
struct entry {
    uint64_t key;
    const uint64_t *tuple;
};

// One sort.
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

typedef VECTOR(const char *) text_vector;

// Adds each address that the key has, once.
static bool list_texts(struct sorter *sorter, size_t key, text_vector *texts) {
    size_t width = tuple_width(sorter->layout);
    uint64_t before = 0;
    for (size_t i = 0; i < sorter->count; i++) {
        uint64_t text = sorter->tuples[i * width + 1 + key];
        bool is_new = text && text != before && !map_number(&sorter->ranks, text);
        if (is_new && !(map_put_number(&sorter->ranks, text, 1) && vector_push(texts, (const char *)text)))
            return false;
        before = text;
    }
    return true;
}

// Equal texts at different addresses get one rank.
static bool rank_texts(struct sorter *sorter) {
    text_vector texts = {0};
    for (size_t key = 0; key < sorter->layout->keys && !failed(); key++)
        if (sorter->layout->text_keys >> key & 1)
            list_texts(sorter, key, &texts);
    vector_sort(&texts, compare_texts);
    for (size_t i = 0, rank = 0; i < texts.count && !failed(); i++) {
        rank += i == 0 || strcmp(texts.items[i - 1], texts.items[i]) != 0;
        map_put_number(&sorter->ranks, (uintptr_t)texts.items[i], rank);
    }
    vector_free(&texts);
    return !failed();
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

// Each key is two fields: whether it is there, and then its value. A field is `bits` bits of a tuple's word.
struct field {
    size_t word;
    unsigned shift, bits;
    bool is_text;
    uint64_t flip; // makes unsigned order the wanted one
};

// For the mask and each key from `first_key` on, the bits that are not the same in all tuples that have it.
static void find_differences(const struct sorter *sorter, const struct entry *entries, size_t count,
                             size_t first_key, uint64_t *differing) {
    size_t keys = sorter->layout->keys;
    uint64_t common[MAX_TUPLE_KEYS + 1];
    memset(differing, 0, (1 + keys) * sizeof *differing);
    memset(common, 0xff, (1 + keys) * sizeof *common);
    for (size_t start = 0; start < count; start += TILE_SIZE)
        for (size_t word = 0; word <= keys; word = word ? word + 1 : 1 + first_key) {
            uint64_t any = 0, all = UINT64_MAX, null_bit = word ? 1ULL << (word - 1) : 0;
            for (const struct entry *entry = entries + start; entry < entries + MIN(count, start + TILE_SIZE);
                 entry++) {
                any |= entry->tuple[word];
                all &= entry->tuple[word] | -(uint64_t)((entry->tuple[0] & null_bit) != 0);
            }
            differing[word] |= any;
            common[word] &= all;
        }
    for (size_t word = 0; word <= keys; word++)
        differing[word] &= ~common[word];
}

static struct field describe_field(const struct sorter *sorter, const uint64_t *differing, size_t number) {
    size_t key = number / 2;
    uint64_t reverse = -(sorter->layout->descending_keys >> key & 1), bits = differing[1 + key];
    if (number % 2 == 0)
        return (struct field){
            .word = 0, .shift = (unsigned)key, .bits = differing[0] >> key & 1, .flip = ~reverse};
    if (!bits)
        return (struct field){.bits = 0};
    if (sorter->layout->text_keys >> key & 1)
        return (struct field){
            .word = 1 + key, .bits = bit_length(sorter->ranks.count), .is_text = true, .flip = reverse};
    unsigned shift = (unsigned)__builtin_ctzll(bits);
    return (struct field){
        .word = 1 + key, .shift = shift, .bits = bit_length(bits) - shift, .flip = reverse ^ 1ULL << 63};
}

static void append_field(const struct sorter *sorter, struct entry *entries, size_t count,
                         struct field field) {
    uint64_t mask = UINT64_MAX >> (64 - field.bits), last_text = 0, last_rank = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = entries[i].tuple[field.word];
        if (field.is_text && value != last_text) {
            last_text = value;
            last_rank = map_number(&sorter->ranks, value);
        }
        value = field.is_text ? last_rank : value;
        entries[i].key =
            entries[i].key << 1 << (field.bits - 1) | ((value ^ field.flip) >> field.shift & mask);
    }
}

// Makes the entries' keys from as many fields as fit, and returns the first that is left.
static size_t load_fields(const struct sorter *sorter, struct entry *entries, size_t count, size_t number) {
    uint64_t differing[MAX_TUPLE_KEYS + 1];
    struct field fields[64];
    size_t field_count = 0;
    find_differences(sorter, entries, count, number / 2, differing);
    for (unsigned used = 0; number < 2 * sorter->layout->keys; number++) {
        struct field field = describe_field(sorter, differing, number);
        used += field.bits;
        if (used > 64)
            break;
        if (field.bits)
            fields[field_count++] = field;
    }
    for (size_t start = 0; start < count; start += TILE_SIZE) {
        for (size_t i = start; i < MIN(count, start + TILE_SIZE); i++)
            entries[i].key = 0;
        for (size_t i = 0; i < field_count; i++)
            append_field(sorter, entries + start, MIN(count - start, TILE_SIZE), fields[i]);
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
    struct sorter sorter = {.layout = layout, .tuples = tuples, .count = count};
    if (count && vector_reserve(scratch, 2 * count * sizeof(struct entry) / sizeof(uint64_t)) &&
        rank_texts(&sorter)) {
        sorter.entries = (struct entry *)scratch->items;
        sorter.spare = sorter.entries + count;
        for (size_t i = 0; i < count; i++)
            sorter.entries[i].tuple = tuples + i * tuple_width(layout);
        sort_from(&sorter, sorter.entries, count, 0);
        if (!failed())
            write_distinct(&sorter, sink);
    }
    map_free(&sorter.ranks);
    return !failed();
}
