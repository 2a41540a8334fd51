// Walks a stream of records: skips trace payloads and unpacks zstd.
#include "decoder/base/cancellation.h"
#include "decoder/recording/perf.h"

#include <zstd.h>
#include <zstd_errors.h>

#define MAX_READ_AHEAD (256 * KIB)
enum { MIN_READ_AHEAD = 1024, AUXTRACE_BODY_SIZE = 40, MAX_COMPRESSION_RATIO = 2000 };
// Enough of a sample to hold its event's id and its time. The rest, which can be a stack dump, is read later.
enum { SAMPLE_HEAD_SIZE = 64 };
#define UNPACKED_AT_A_TIME (256 * KIB)

// The state of going through one file's records.
struct walk {
    struct perf_reader *perf;
    struct file *file;
    uint64_t end;
    byte_vector window;
    uint64_t window_offset;
    size_t read_ahead;
    ZSTD_DCtx *records_unpacker, *payload_unpacker;
    byte_vector unpacked;
    uint64_t packed_total, unpacked_total;
    struct file *unpacked_records;
    bool damaged; // stops the walk; what came before stands
};

// Read-ahead grows while records follow each other and drops after a payload or a large sample, whose bytes
// stay untouched.
static const uint8_t *peek(struct walk *walk, uint64_t offset, size_t size) {
    uint64_t window_end = walk->window_offset + walk->window.count;
    if (offset + size > window_end) {
        bool has_skipped = offset > window_end + MIN_READ_AHEAD;
        walk->read_ahead = has_skipped ? MIN_READ_AHEAD : MIN(walk->read_ahead * 2, MAX_READ_AHEAD);
        walk->window.count = 0;
        walk->window_offset = offset;
        if (!keep_going() ||
            !file_read_onto(walk->file, offset, MIN(MAX(size, walk->read_ahead), walk->end - offset),
                            &walk->window))
            return NULL;
        report_progress((double)offset / (double)walk->end);
    }
    return walk->window.items + (offset - walk->window_offset);
}

static bool stop_at_damage(struct walk *walk) {
    walk->damaged = true;
    return perf_note_damage(walk->perf, walk->end - walk->perf->offset);
}

static bool have_file_for_samples(struct walk *walk) {
    if (!walk->unpacked_records)
        walk->unpacked_records = recording_keep(walk->perf->recording, file_temporary());
    return walk->unpacked_records != NULL;
}

// Handles the whole records at the front of `unpacked`, and keeps them in a temporary file if any is a
// sample.
static bool take_unpacked_records(struct walk *walk) {
    size_t used = 0;
    uint64_t base = walk->unpacked_records ? walk->unpacked_records->size : 0;
    while (walk->unpacked.count - used >= RECORD_HEADER_SIZE) {
        struct record record = record_at(walk->unpacked.items + used);
        if (record.size < RECORD_HEADER_SIZE || record.size > MAX_RECORD_SIZE) {
            stop_at_damage(walk);
            break;
        }
        if (record.size > walk->unpacked.count - used)
            break;
        if (record.type == RECORD_SAMPLE && !have_file_for_samples(walk))
            return false;
        struct extent place = {.file = walk->unpacked_records, .offset = base + used, .size = record.size};
        if (!perf_take_record(walk->perf, record, place))
            return false;
        used += record.size;
    }
    if (walk->unpacked_records && !file_append(walk->unpacked_records, walk->unpacked.items, used))
        return false;
    walk->unpacked.count -= used;
    memmove(walk->unpacked.items, walk->unpacked.items + used, walk->unpacked.count);
    return !failed();
}

enum unpacking { UNPACK_MORE, UNPACK_DONE, UNPACK_DAMAGED, UNPACK_FAILED };

static enum unpacking unpack_some(struct walk *walk, ZSTD_DCtx **unpacker, ZSTD_inBuffer *input,
                                  byte_vector *output) {
    if (!*unpacker)
        *unpacker = ZSTD_createDCtx();
    if (!*unpacker)
        fail_memory();
    if (failed() || !keep_going() || !vector_reserve(output, UNPACKED_AT_A_TIME))
        return UNPACK_FAILED;
    ZSTD_outBuffer room = {.dst = output->items + output->count, .size = UNPACKED_AT_A_TIME};
    size_t consumed = input->pos, status = ZSTD_decompressStream(*unpacker, &room, input);
    output->count += room.pos;
    walk->packed_total += input->pos - consumed;
    walk->unpacked_total += room.pos;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        fail_memory();
    if (walk->unpacked_total > 64 * MIB + walk->packed_total * MAX_COMPRESSION_RATIO)
        fail("%s unpacks to more than the limit of %d times its size", walk->perf->recording->path,
             MAX_COMPRESSION_RATIO);
    if (failed() || ZSTD_isError(status))
        return failed() ? UNPACK_FAILED : UNPACK_DAMAGED;
    return input->pos < input->size || room.pos == room.size ? UNPACK_MORE : UNPACK_DONE;
}

static bool take_compressed(struct walk *walk, struct record record) {
    struct reader packed = record.body;
    if (record.type == RECORD_COMPRESSED2)
        packed = read_section(&record.body, read_u64(&record.body));
    ZSTD_inBuffer input = {.src = packed.at, .size = packed.left};
    enum unpacking state = packed.overrun ? UNPACK_DAMAGED : UNPACK_MORE;
    while (state == UNPACK_MORE && !walk->damaged) {
        state = unpack_some(walk, &walk->records_unpacker, &input, &walk->unpacked);
        if (state == UNPACK_FAILED || (state != UNPACK_DAMAGED && !take_unpacked_records(walk)))
            return false;
    }
    return state != UNPACK_DAMAGED || stop_at_damage(walk);
}

// simpleperf -z makes each payload a zstd frame, whose true size only unpacking reveals.
static bool unpack_payload(struct walk *walk, struct extent *payload) {
    struct extent packed = *payload;
    struct file *spool = recording_spool(walk->perf->recording);
    if (!spool)
        return false;
    *payload = (struct extent){.file = spool, .offset = spool->size};
    if (walk->payload_unpacker)
        ZSTD_DCtx_reset(walk->payload_unpacker, ZSTD_reset_session_only);
    byte_vector output = {0};
    enum unpacking state = UNPACK_DONE;
    for (uint64_t done = 0; done < packed.size && state == UNPACK_DONE; done += MAX_READ_AHEAD) {
        ZSTD_inBuffer input = {.size = MIN(packed.size - done, MAX_READ_AHEAD)};
        input.src = peek(walk, packed.offset + done, input.size);
        for (state = UNPACK_MORE; state == UNPACK_MORE; output.count = 0) {
            state = unpack_some(walk, &walk->payload_unpacker, &input, &output);
            if (!file_append(spool, output.items, output.count))
                state = UNPACK_FAILED;
        }
    }
    vector_free(&output);
    payload->size = spool->size - payload->offset;
    return !failed() && (state != UNPACK_DAMAGED || perf_note_damage(walk->perf, packed.size));
}

static bool is_packed_payload(struct walk *walk, struct extent payload) {
    if (walk->perf->recording->container != CONTAINER_SIMPLEPERF || payload.size < 4)
        return false;
    const uint8_t *start = peek(walk, payload.offset, 4);
    return start && load_u32(start) == ZSTD_MAGICNUMBER;
}

static bool take_payload(struct walk *walk, struct reader body, struct extent bytes) {
    struct perf_reader *perf = walk->perf;
    struct payload payload = {.bytes = bytes, .order = perf->payloads.count};
    payload.recorded_offset = read_u64(&body);
    payload.ring_offset = MIN(payload.recorded_offset, INT64_MAX);
    read_u64(&body); // reference
    payload.ring_index = read_u32(&body);
    payload.tid = read_i32(&body);
    payload.cpu = read_i32(&body);
    payload.moment = perf->recording->timed ? perf->recording->latest : perf->record_number;
    if (is_packed_payload(walk, bytes) && !unpack_payload(walk, &payload.bytes))
        return false;
    return !failed() && vector_push(&perf->payloads, payload);
}

static bool note_cut(struct walk *walk, uint64_t offset, uint64_t missing) {
    return recording_note(walk->perf->recording, NOTE_cut_short, offset, missing, "the last record");
}

// Old simpleperf counts tracing data within the record's own size.
static bool carries_bytes(const struct record *record) {
    const size_t tracing_data_header_size = 16;
    if (record->type == RECORD_TRACING_DATA)
        return record->size <= tracing_data_header_size;
    return record->type == RECORD_AUXTRACE && record->body.left >= AUXTRACE_BODY_SIZE;
}

// Takes the bytes that follow a record, at `*offset`, and moves past them.
static bool take_carried_bytes(struct walk *walk, struct record record, uint64_t *offset) {
    bool is_trace = record.type == RECORD_AUXTRACE;
    uint64_t claimed = is_trace ? read_u64(&record.body) : read_u32(&record.body);
    struct extent carried = {
        .file = walk->file, .offset = *offset, .size = MIN(claimed, walk->end - *offset)};
    *offset += carried.size;
    if (carried.size < claimed && !note_cut(walk, walk->end, claimed - carried.size))
        return false;
    if (is_trace)
        return take_payload(walk, record.body, carried);
    walk->perf->recording->tracing_data = carried;
    return true;
}

// Handles the record at `*offset` and moves past it and whatever it carries.
static bool step(struct walk *walk, uint64_t *offset) {
    uint64_t start = *offset, left = walk->end - start;
    walk->perf->offset = start;
    *offset = walk->end;
    if (left < RECORD_HEADER_SIZE)
        return note_cut(walk, start, RECORD_HEADER_SIZE - left);
    const uint8_t *bytes = peek(walk, start, RECORD_HEADER_SIZE);
    if (!bytes)
        return false;
    struct record record = record_at(bytes);
    if (record.size < RECORD_HEADER_SIZE || record.size > MAX_RECORD_SIZE)
        return stop_at_damage(walk);
    if (record.size > left)
        return note_cut(walk, start, record.size - left);
    size_t needed = record.type == RECORD_SAMPLE ? MIN(record.size, SAMPLE_HEAD_SIZE) : record.size;
    bytes = peek(walk, start, needed);
    if (!bytes)
        return false;
    record.body = reader_of(bytes + RECORD_HEADER_SIZE, needed - RECORD_HEADER_SIZE);
    *offset = start + record.size;

    if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2)
        return take_compressed(walk, record);
    if (carries_bytes(&record))
        return take_carried_bytes(walk, record, offset);
    return perf_take_record(walk->perf, record,
                            (struct extent){.file = walk->file, .offset = start, .size = record.size});
}

bool perf_walk(struct perf_reader *perf, struct extent records) {
    struct walk walk = {.perf = perf,
                        .file = records.file,
                        .end = records.offset + records.size,
                        .window_offset = records.offset,
                        .read_ahead = MIN_READ_AHEAD};
    bool ok = true;
    for (uint64_t offset = records.offset; ok && offset < walk.end && !walk.damaged;)
        ok = step(&walk, &offset);
    if (ok && walk.unpacked.count && !walk.damaged)
        ok = note_cut(&walk, walk.end, 0);
    ZSTD_freeDCtx(walk.records_unpacker);
    ZSTD_freeDCtx(walk.payload_unpacker);
    vector_free(&walk.window);
    vector_free(&walk.unpacked);
    return ok;
}
