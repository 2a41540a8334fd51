#include "decoder/base/tuples.h"

enum { BLOCK_WORDS = 2048, MOST_PLAIN_WORDS = 16 * BLOCK_WORDS };
// Memory is charged, and files are written, in steps of this many bytes.
#define STEP (64 * KIB)

// A block holds a power of two of tuples.
static unsigned block_shift(const struct tuple_store *store) {
    return (unsigned)(__builtin_ctz(BLOCK_WORDS) - 64 + __builtin_clzll(tuple_width(&store->layout) - 1));
}

static bool spill(struct tuple_store *store) {
    if (!store->file && !(store->file = file_temporary()))
        return false;
    bool ok = file_append(store->file, store->packed.items, store->packed.count);
    store->packed.count = 0;
    if (store->charged) {
        vector_free(&store->packed);
        budget_return(store->budget, store->charged);
        store->charged = 0;
    }
    return ok;
}

static bool charge(struct tuple_store *store, size_t bytes) {
    bool has_room = !store->file && budget_take(store->budget, bytes);
    store->charged += has_room ? bytes : 0;
    return has_room;
}

// Capacity is charged as it fills, since pages not yet written take no memory.
static bool add_block(struct tuple_store *store, const uint64_t *tuples, size_t count) {
    size_t width = tuple_width(&store->layout);
    if ((store->packed.count > store->charged + STEP && !charge(store, STEP) && !spill(store)) ||
        !vector_reserve(&store->packed, tuples_packed_bound(width, count)))
        return false;
    size_t size = tuples_pack(tuples, width, count, store->packed.items + store->packed.count);
    store->packed.count += size;
    uint64_t start = store->block_ends.count ? *vector_last(&store->block_ends) : 0;
    return vector_push(&store->block_ends, start + size);
}

// Packs the whole blocks among the plain tuples or, at the end, all of them.
static bool pack_plain(struct tuple_store *store, bool is_last) {
    size_t width = tuple_width(&store->layout), block = width << block_shift(store), done = 0;
    word_vector *plain = &store->plain;
    for (size_t size; (size = MIN(plain->count - done, block)) == block || (is_last && size); done += size)
        if (!add_block(store, plain->items + done, size / width))
            return false;
    if (done)
        memmove(plain->items, plain->items + done, (plain->count -= done) * sizeof *plain->items);
    return true;
}

bool tuple_store_append(struct tuple_store *store, const uint64_t *tuples, size_t count) {
    store->count += count;
    for (size_t left = count * tuple_width(&store->layout), size; left > 0; left -= size, tuples += size) {
        size = MIN(left, BLOCK_WORDS);
        if (!vector_reserve(&store->plain, size))
            return false;
        memcpy(store->plain.items + store->plain.count, tuples, size * sizeof *tuples);
        store->plain.count += size;
        if ((store->block_ends.count || store->plain.count > MOST_PLAIN_WORDS) && !pack_plain(store, false))
            return false;
    }
    return true;
}

bool tuple_store_finish(struct tuple_store *store) {
    if (!store->block_ends.count && charge(store, vector_bytes(&store->plain)))
        return true;
    bool ok = pack_plain(store, true) && (!store->file || spill(store));
    vector_free(&store->plain);
    if (store->file)
        vector_free(&store->packed);
    return ok;
}

static bool copy_from_block(const struct tuple_store *store, size_t block, size_t first, size_t end,
                            uint64_t *tuples) {
    uint8_t copy[BLOCK_WORDS * sizeof(uint64_t) + MAX_TUPLE_WIDTH * 2 * sizeof(uint64_t)];
    unsigned shift = block_shift(store);
    uint64_t start = block ? store->block_ends.items[block - 1] : 0;
    if (store->file && !file_read(store->file, start, copy, store->block_ends.items[block] - start))
        return false;
    tuples_unpack(store->file ? copy : store->packed.items + start, tuple_width(&store->layout),
                  MIN(store->count - (block << shift), (size_t)1 << shift), first, end, tuples);
    return true;
}

bool tuple_store_copy(const struct tuple_store *store, size_t first, size_t count, uint64_t *tuples) {
    size_t width = tuple_width(&store->layout), shift = block_shift(store), block_size = (size_t)1 << shift;
    if (store->plain.count) {
        memcpy(tuples, store->plain.items + first * width, count * width * sizeof *tuples);
        return true;
    }
    for (size_t taken; count > 0; first += taken, count -= taken, tuples += taken * width) {
        size_t within = first & (block_size - 1);
        taken = MIN(count, block_size - within);
        if (!copy_from_block(store, first >> shift, within, within + taken, tuples))
            return false;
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
    if (store->charged)
        budget_return(store->budget, store->charged);
    vector_free(&store->plain);
    vector_free(&store->packed);
    vector_free(&store->block_ends);
    file_close(store->file);
    *store = (struct tuple_store){0};
}
