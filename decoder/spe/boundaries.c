// Finds record boundaries in a format without sync markers. Some packet must start within any ten bytes, so
// parsing from all ten at once until the parses meet proves where a packet starts.
#include "decoder/spe/piece.h"

enum { FIRST_LOOK_BACK = 192, MAX_RECORD_SIZE = 2048, EQUAL_RECORDS_NEEDED = 8 };
#define MAX_LOOK_BACK (192 * KIB)
#define NOT_FOUND SIZE_MAX

static size_t converge(const uint8_t *bytes, size_t limit) {
    uint32_t starts = (1 << SPE_MAX_PACKET) - 1; // bit n: a packet may start at `at` + n
    size_t at = 0;
    while (starts != 1 && at < limit) {
        starts = (starts | 1U << spe_packet_at(bytes + at).size) & ~1U;
        unsigned step = (unsigned)__builtin_ctz(starts);
        starts >>= step;
        at += step;
    }
    return starts == 1 && at <= limit ? at : NOT_FOUND;
}

// The end of the first record that ends at or after `nominal`. If none does soon, there is only padding here.
static size_t record_end_from(const uint8_t *bytes, size_t at, size_t nominal, size_t size) {
    size_t first_after = size;
    while (at < size) {
        struct spe_packet packet = spe_packet_at(bytes + at);
        first_after = at >= nominal ? MIN(first_after, at) : first_after;
        at += packet.size;
        if (at >= nominal && at <= size && (packet.type == SPE_END || packet.type == SPE_TIMESTAMP))
            return at;
    }
    return size - nominal < MAX_RECORD_SIZE ? size : first_after;
}

static bool read_padded(const struct fragment *fragment, uint64_t start, uint64_t end, byte_vector *bytes) {
    bytes->count = 0;
    if (!vector_reserve(bytes, end - start + SPE_SLACK) ||
        !file_read_onto(fragment->bytes.file, fragment->bytes.offset + start, end - start, bytes))
        return false;
    memset(bytes->items + bytes->count, 0, SPE_SLACK);
    return true;
}

// A wrapped snapshot starts anywhere, and proving a boundary takes a record or two. But most cores pad their
// records to one size, and then those before the proven boundary start at whole steps back from it.
static size_t step_back_by_records(const uint8_t *bytes, size_t proven, size_t size) {
    size_t step = record_end_from(bytes, proven, proven + 1, size) - proven;
    if (step == 0)
        return proven;
    for (size_t at = proven; at < proven + EQUAL_RECORDS_NEEDED * step; at += step)
        if (at >= size || record_end_from(bytes, at, at + 1, size) != at + step)
            return proven;
    while (proven >= step && bytes[proven - step] == bytes[proven] &&
           record_end_from(bytes, proven - step, proven - step + 1, size) == proven)
        proven -= step;
    return proven;
}

// The pieces on both sides compute the same boundary, so no record is lost or read twice.
static bool find_boundary(const struct fragment *fragment, uint64_t nominal, byte_vector *scratch,
                          uint64_t *boundary) {
    *boundary = nominal;
    if (nominal == fragment->bytes.size || (nominal == 0 && !fragment->wrapped))
        return true;
    for (size_t back = FIRST_LOOK_BACK;; back *= 4) {
        uint64_t start = nominal - MIN(back, nominal);
        if (!read_padded(fragment, start, MIN(fragment->bytes.size, nominal + MAX_RECORD_SIZE), scratch))
            return false;
        size_t target = nominal - start, limit = nominal ? target - 1 : scratch->count;
        size_t known = start == 0 && !fragment->wrapped ? 0 : converge(scratch->items, limit);
        if (known != NOT_FOUND || start == 0 || back >= MAX_LOOK_BACK) {
            *boundary = start + record_end_from(scratch->items, known == NOT_FOUND ? 0 : known, target,
                                                scratch->count);
            if (nominal == 0)
                *boundary = step_back_by_records(scratch->items, *boundary, scratch->count);
            return true;
        }
    }
}

bool spe_load(struct spe_batch *batch, const struct spe_piece *piece, size_t limit) {
    const struct fragment *fragment = batch->fragment = piece->fragment;
    byte_vector scratch = {0};
    uint64_t start = 0, end = piece->end;
    bool ok = find_boundary(fragment, piece->start, &scratch, &start);
    if (start < end && limit < end - start)
        end = start + limit;
    else
        ok = ok && find_boundary(fragment, end, &scratch, &end);
    vector_free(&scratch);
    end = MAX(start, end);
    batch->file_offset = fragment->bytes.offset + start;
    struct note dropped = {
        .kind = NOTE_wrapped_start, .cpu = fragment->cpu, .offset = fragment->bytes.offset, .amount = start};
    if (!ok || (piece->start == 0 && start > 0 && !notes_add(&batch->batch.notes, dropped)))
        return false;
    if (!vector_borrow(batch->batch.stream->input->recycler, &batch->bytes, end - start + SPE_SLACK))
        return false;
    return read_padded(fragment, start, end, &batch->bytes);
}
