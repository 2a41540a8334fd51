// Notes where the samples lie, in blocks, and passes the other records on.
#include "decoder/recording/perf.h"

#define SAMPLE_BLOCK_SIZE (256 * KIB)

static bool extend_last_block(struct recording *recording, struct extent place) {
    if (!recording->sample_blocks.count)
        return false;
    struct extent *block = &vector_last(&recording->sample_blocks)->bytes;
    if (block->file != place.file || block->offset + block->size != place.offset ||
        block->size + place.size > SAMPLE_BLOCK_SIZE)
        return false;
    block->size += place.size;
    return true;
}

static bool add_sample(struct perf_reader *perf, const struct record *record, struct extent place) {
    struct recording *recording = perf->recording;
    struct sample_block fresh = {
        .bytes = place, .first_record = perf->record_number, .earliest = MOMENT_LAST, .latest = MOMENT_FIRST};
    if (!extend_last_block(recording, place) && !vector_push(&recording->sample_blocks, fresh))
        return false;
    struct sample_block *block = vector_last(&recording->sample_blocks);
    recording->sample_count++;
    block->sample_count++;

    const struct event *event = event_of_record(recording, record);
    uint64_t type = event ? event->sample_type : 0;
    size_t before = bytes_of_fields(type, SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID);
    if (!(type & SAMPLE_TIME) || record->body.left < before + 8) {
        block->has_untimed = true;
        return true;
    }
    int64_t time = (int64_t)load_u64(record->body.at + before);
    block->earliest = MIN(block->earliest, time);
    block->latest = MAX(block->latest, time);
    if (time > 0)
        recording_include_time(recording, time);
    return true;
}

static bool add_split_piece(struct perf_reader *perf, struct reader piece) {
    if (perf->split_record.count > MAX_RECORD_SIZE)
        return fail("%s holds a record over the limit of %zu MiB", perf->recording->path,
                    MAX_RECORD_SIZE / MIB);
    return bytes_append(&perf->split_record, piece.at, piece.left);
}

// Samples are read again later, so a joined one needs a place in a file.
static bool take_joined_record(struct perf_reader *perf) {
    size_t size = perf->split_record.count;
    perf->split_record.count = 0;
    if (size < RECORD_HEADER_SIZE)
        return perf_note_damage(perf, size);
    struct record record = record_at(perf->split_record.items);
    record.body.left = size - RECORD_HEADER_SIZE;
    if (record.type != RECORD_SAMPLE)
        return perf_read_record(perf, record);
    if (record.size != size)
        return perf_note_damage(perf, size);
    struct file *spool = recording_spool(perf->recording);
    if (!spool)
        return false;
    struct extent place = {.file = spool, .offset = spool->size, .size = size};
    return file_append(spool, perf->split_record.items, size) && add_sample(perf, &record, place);
}

// Other records between samples stay part of the block, so that its records can be numbered.
bool perf_take_record(struct perf_reader *perf, struct record record, struct extent place) {
    perf->record_number++;
    if (record.type == RECORD_SAMPLE)
        return add_sample(perf, &record, place);
    extend_last_block(perf->recording, place);
    if (record.type > RECORD_SIMPLEPERF && record.type <= RECORD_LAST_OF_SIMPLEPERF)
        perf->recording->container = CONTAINER_SIMPLEPERF;
    if (record.type == RECORD_SPLIT)
        return add_split_piece(perf, record.body);
    return record.type == RECORD_SPLIT_END ? take_joined_record(perf) : perf_read_record(perf, record);
}
