// The file is the magic, a fingerprint of the recordings, an entry per formatted chunk, and a checksum.
#include "decoder/etm/saved_index.h"

#include "decoder/base/pipeline.h"
#include "decoder/base/replace.h"

static const char magic[16] = "armtrace index\n";
enum { ENTRY_SIZE = MAX_TRACE_ID + 8 };

// A chunk that has an entry in the file.
struct indexed_chunk {
    struct lane *lane;
    struct chunk *chunk;
};

// What the file is to describe.
struct index {
    VECTOR(struct indexed_chunk) chunks;
    uint64_t fingerprint;
};

static uint64_t fingerprint_of(uint64_t hash, const struct recording *recording) {
    FOR_EACH (entry, &recording->files) {
        const struct stat *identity = &(*entry)->identity;
        int64_t facts[] = {(int64_t)(*entry)->size,   (int64_t)identity->st_ino, identity->st_mtim.tv_sec,
                           identity->st_mtim.tv_nsec, identity->st_ctim.tv_sec,  identity->st_ctim.tv_nsec};
        hash = hash_bytes(hash, facts, sizeof facts);
    }
    return hash;
}

static bool list_chunks(struct index *index, struct input *input) {
    index->fingerprint = fingerprint_of(index->fingerprint, input->recording);
    if (!input->recording->files.items[0]->path)
        return fail("index= needs a recording in a file, not a pipe");
    if (etm_layout_of(input))
        FOR_EACH (lane, &etm_layout_of(input)->lanes)
            FOR_EACH (chunk, &(*lane)->chunks)
                if (!(*lane)->is_raw &&
                    !vector_push(&index->chunks, (struct indexed_chunk){.lane = *lane, .chunk = chunk}))
                    return false;
    return true;
}

static size_t size_of(const struct index *index) {
    return sizeof magic + 2 * sizeof(uint64_t) + index->chunks.count * ENTRY_SIZE;
}

static bool adopt(struct index *index, struct reader reader) {
    uint64_t checksum = hash_bytes(0, reader.at, reader.left - 8);
    read_bytes(&reader, sizeof magic);
    if (read_u64(&reader) != index->fingerprint || load_u64(reader.at + reader.left - 8) != checksum)
        return false;
    FOR_EACH (entry, &index->chunks) {
        struct chunk_index *adopted = &entry->chunk->index;
        memcpy(adopted->frames.ids, read_bytes(&reader, MAX_TRACE_ID), MAX_TRACE_ID);
        uint8_t id_count = (uint8_t)read_integer(&reader, 1);
        adopted->frames.id_count = MIN(id_count, MAX_TRACE_ID);
        adopted->frames.last_id = (uint8_t)read_integer(&reader, 1);
        adopted->frames.has_leading_data = read_integer(&reader, 1);
        adopted->first_id = (uint8_t)read_integer(&reader, 1);
        adopted->frames.barriers = read_u16(&reader);
        adopted->frames.triggers = read_u16(&reader);
        entry->chunk->is_summarised = true;
        entry->chunk->is_resolved = true;
    }
    return true;
}

static bool load_from(struct index *index, const struct file *file, const char *path, byte_vector *bytes) {
    bool has_right_size = file->size == size_of(index);
    if (!file_read_onto(file, 0, has_right_size ? file->size : MIN(file->size, sizeof magic), bytes))
        return false;
    if (memcmp(bytes->items, magic, MIN(bytes->count, sizeof magic)) != 0)
        return fail(
            "index=%s: that file is not an armtrace index, so it was left as it is; choose another name",
            path);
    return has_right_size && adopt(index, reader_of(bytes->items, bytes->count));
}

// False without failure when the index must be built.
static bool load(struct index *index, const char *path) {
    struct stat status;
    struct file *file = lstat(path, &status) == 0 ? file_open(path) : NULL;
    byte_vector bytes = {0};
    bool is_loaded = file && load_from(index, file, path, &bytes);
    vector_free(&bytes);
    file_close(file);
    return is_loaded;
}

static bool resolve(void *context, size_t number) {
    const struct indexed_chunk *entry = &((struct index *)context)->chunks.items[number];
    return chunk_resolve(entry->lane, entry->chunk, NULL);
}

// The room has been reserved.
static void append_entry(byte_vector *bytes, const struct chunk_index *entry) {
    const struct frame_summary *frames = &entry->frames;
    const uint8_t small[] = {frames->id_count, frames->last_id, frames->has_leading_data, entry->first_id};
    const uint16_t counts[] = {frames->barriers, frames->triggers};
    bytes_append(bytes, frames->ids, MAX_TRACE_ID);
    bytes_append(bytes, small, sizeof small);
    bytes_append(bytes, counts, sizeof counts);
}

static void save(const struct index *index, const char *path) {
    byte_vector bytes = {0};
    if (!vector_reserve(&bytes, size_of(index) + 1))
        return;
    bytes_append(&bytes, magic, sizeof magic);
    bytes_append(&bytes, &index->fingerprint, sizeof index->fingerprint);
    FOR_EACH (entry, &index->chunks)
        append_entry(&bytes, &entry->chunk->index);
    uint64_t checksum = hash_bytes(0, bytes.items, bytes.count);
    bytes_append(&bytes, &checksum, sizeof checksum);
    struct replacement *output = failed() ? NULL : replacement_start(path);
    if (output)
        replacement_finish(output, replacement_write(output, bytes.items, bytes.count));
    vector_free(&bytes);
}

bool saved_index_use(const char *path, struct input *const *inputs, size_t input_count) {
    struct index index = {.fingerprint = hash_mix(hash_text(ARMTRACE_VERSION), CHUNK_SIZE)};
    for (size_t i = 0; i < input_count && !failed(); i++)
        list_chunks(&index, inputs[i]);
    bool is_loaded = !failed() && load(&index, path);
    if (!is_loaded && !failed() && run_in_parallel(inputs[0]->workers, index.chunks.count, resolve, &index))
        save(&index, path);
    vector_free(&index.chunks);
    return !failed();
}
