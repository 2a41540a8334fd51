#include "ext/query/tuples.h"

enum { BLOCK_WORDS = 2048, MOST_PLAIN_WORDS = 16 * BLOCK_WORDS, BLOCK_OVERHEAD = 32 };
enum {
    MAX_BLOCK_BYTES = BLOCK_WORDS * sizeof(uint64_t) + (size_t)MAX_TUPLE_WIDTH * PACK_HEADER_SIZE + PACK_SLACK
};
#define WRITE_SIZE (64 * KIB)

// A block holds a power of two of tuples.
static unsigned block_shift(const struct tuple_store *store) {
    return (unsigned)(__builtin_ctz(BLOCK_WORDS) - 64 + __builtin_clzll(tuple_width(&store->layout) - 1));
}

static bool charge(struct tuple_store *store, size_t bytes) {
    bool has_room = !store->file && budget_take(store->budget, bytes);
    store->charged += has_room ? bytes : 0;
    return has_room;
}

static bool write_blocks(struct tuple_store *store) {
    bool ok = file_append(store->file, store->unwritten.items, store->unwritten.count);
    store->unwritten.count = 0;
    return ok;
}

// Blocks are allocated one by one, since a growing array would leave holes in the heap that nothing counts.
static bool hold_block(struct tuple_store *store, const uint8_t *packed, size_t size) {
    uint8_t *block = vector_reserve(&store->blocks, 1) ? allocate(1, size + PACK_SLACK) : NULL;
    if (!block)
        return false;
    memcpy(block, packed, size);
    store->held++;
    return vector_push(&store->blocks, (uintptr_t)block);
}

static bool spill_block(struct tuple_store *store, const uint8_t *packed, size_t size) {
    if (!store->file)
        store->file = file_temporary();
    if (!store->file || !vector_push(&store->blocks, store->file->size + store->unwritten.count))
        return false;
    if (!bytes_append(&store->unwritten, packed, size))
        return false;
    return store->unwritten.count < WRITE_SIZE || write_blocks(store);
}

static bool add_block(struct tuple_store *store, const uint64_t *tuples, size_t count) {
    uint8_t packed[MAX_BLOCK_BYTES];
    size_t size = tuples_pack(tuples, tuple_width(&store->layout), count, packed);
    if (charge(store, size + PACK_SLACK + BLOCK_OVERHEAD))
        return hold_block(store, packed, size);
    return spill_block(store, packed, size);
}

// Packs the whole blocks among the plain tuples or, at the end, all of them.
static bool pack_plain(struct tuple_store *store, bool is_last) {
    const size_t width = tuple_width(&store->layout), block_words = width << block_shift(store);
    word_vector *plain = &store->plain;
    size_t end = is_last ? plain->count : plain->count - plain->count % block_words;
    if (end == 0)
        return true;
    for (size_t done = 0; done < end; done += block_words)
        if (!add_block(store, plain->items + done, MIN(end - done, block_words) / width))
            return false;
    plain->count -= end;
    memmove(plain->items, plain->items + end, plain->count * sizeof *plain->items);
    return true;
}

bool tuple_store_append(struct tuple_store *store, const uint64_t *tuples, size_t count) {
    size_t words = count * tuple_width(&store->layout);
    store->count += count;
    for (size_t done = 0; done < words; done += BLOCK_WORDS) {
        size_t size = MIN(words - done, BLOCK_WORDS);
        if (!vector_reserve(&store->plain, size))
            return false;
        memcpy(store->plain.items + store->plain.count, tuples + done, size * sizeof *tuples);
        store->plain.count += size;
        bool is_packing = store->blocks.count || store->plain.count > MOST_PLAIN_WORDS;
        if (is_packing && !pack_plain(store, false))
            return false;
    }
    return true;
}

bool tuple_store_finish(struct tuple_store *store) {
    if (!store->blocks.count && charge(store, vector_bytes(&store->plain)))
        return true;
    bool ok = pack_plain(store, true) && (!store->file || write_blocks(store));
    vector_free(&store->plain);
    vector_free(&store->unwritten);
    return ok;
}

static bool copy_from_block(const struct tuple_store *store, size_t block, size_t first, size_t end,
                            uint64_t *tuples) {
    uint8_t copy[MAX_BLOCK_BYTES];
    const uintptr_t *places = store->blocks.items;
    if (block >= store->held) {
        size_t size =
            (block + 1 < store->blocks.count ? places[block + 1] : store->file->size) - places[block];
        if (!file_read(store->file, places[block], copy, size))
            return false;
    }
    unsigned shift = block_shift(store);
    tuples_unpack(block < store->held ? (const uint8_t *)places[block] : copy, tuple_width(&store->layout),
                  MIN(store->count - (block << shift), (size_t)1 << shift), first, end, tuples);
    return true;
}

bool tuple_store_copy(const struct tuple_store *store, size_t first, size_t count, uint64_t *tuples) {
    size_t width = tuple_width(&store->layout), shift = block_shift(store), block_size = (size_t)1 << shift;
    if (store->plain.count) {
        memcpy(tuples, store->plain.items + first * width, count * width * sizeof *tuples);
        return true;
    }
    for (size_t done = 0; done < count;) {
        size_t within = (first + done) & (block_size - 1), taken = MIN(count - done, block_size - within);
        if (!copy_from_block(store, (first + done) >> shift, within, within + taken, tuples + done * width))
            return false;
        done += taken;
    }
    return true;
}

const uint64_t *tuple_store_read(const struct tuple_store *store, size_t first, size_t count,
                                 word_vector *buffer) {
    size_t width = tuple_width(&store->layout);
    if (store->plain.count)
        return store->plain.items + first * width;
    bool ok = vector_reserve(buffer, count * width) && tuple_store_copy(store, first, count, buffer->items);
    return ok ? buffer->items : NULL;
}

void tuple_store_free(struct tuple_store *store) {
    vector_free(&store->plain);
    for (size_t i = 0; i < store->held; i++)
        free((void *)store->blocks.items[i]);
    vector_free(&store->blocks);
    vector_free(&store->unwritten);
    file_close(store->file);
    budget_release(store->budget, store->charged);
    *store = (struct tuple_store){0};
}
