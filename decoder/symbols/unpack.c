#include "decoder/symbols/unpack.h"

#include "decoder/base/cancellation.h"

#include <errno.h>
#include <lzma.h>
#include <unistd.h>
#include <unzip.h>
#include <zlib.h>
#include <zstd.h>

#define MAX_PACKED_SIZE (256 * MIB)
#define MAX_UNPACKED_SIZE (2048 * MIB)
#define MAX_XZ_MEMORY (256 * MIB)

// `pull` returns the bytes that it produced, 0 at the end, or a negative number for damage.
static struct file *copy_out(ssize_t (*pull)(void *state, uint8_t *buffer, size_t size), void *state) {
    struct file *copy = file_temporary();
    uint8_t buffer[16 * KIB];
    errno = 0;
    while (copy && copy->size <= MAX_UNPACKED_SIZE && keep_going()) {
        ssize_t got = pull(state, buffer, sizeof buffer);
        if (got == 0)
            return copy;
        if (got < 0 && errno == ENOMEM)
            fail_memory();
        if (got < 0 || !file_append(copy, buffer, (size_t)got))
            break;
    }
    file_close(copy);
    return NULL;
}

static ssize_t pull_xz(void *state, uint8_t *buffer, size_t size) {
    lzma_stream *stream = state;
    stream->next_out = buffer;
    stream->avail_out = size;
    lzma_ret status = lzma_code(stream, LZMA_FINISH);
    return status == LZMA_STREAM_END || (status == LZMA_OK && stream->avail_out < size)
               ? (ssize_t)(size - stream->avail_out)
               : -1;
}

static struct file *unpack_xz(const void *bytes, size_t size) {
    lzma_stream stream = {.next_in = bytes, .avail_in = size};
    struct file *copy = NULL;
    if (lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0) == LZMA_OK)
        copy = copy_out(pull_xz, &stream);
    else
        fail_memory();
    lzma_end(&stream);
    return copy;
}

struct file *unpack_mini_debug_info(Elf *elf) {
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, ".gnu_debugdata", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return elf_had_resources() && data ? unpack_xz(data->d_buf, data->d_size) : NULL;
}

static ssize_t pull_extent(void *state, uint8_t *buffer, size_t size) {
    struct extent *rest = state;
    size = MIN(size, rest->size);
    if (!file_read(rest->file, rest->offset, buffer, size))
        return -1;
    rest->offset += size;
    rest->size -= size;
    return (ssize_t)size;
}

struct file *unpack_extent(struct extent extent) {
    return copy_out(pull_extent, &extent);
}

// A decompressor and what it has yet to read.
struct zstd_state {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
};

static ssize_t pull_zstd(void *state, uint8_t *buffer, size_t size) {
    struct zstd_state *zstd = state;
    ZSTD_outBuffer output = {.dst = buffer, .size = size};
    do {
        if (ZSTD_isError(ZSTD_decompressStream(zstd->context, &output, &zstd->input)))
            return -1;
    } while (output.pos == 0 && zstd->input.pos < zstd->input.size);
    return (ssize_t)output.pos;
}

static struct file *unpack_zstd(const void *bytes, size_t size) {
    struct zstd_state state = {.context = ZSTD_createDCtx(), .input = {.src = bytes, .size = size}};
    if (!state.context) {
        fail_memory();
        return NULL;
    }
    struct file *copy = copy_out(pull_zstd, &state);
    ZSTD_freeDCtx(state.context);
    return copy;
}

static ssize_t pull_gzip(void *state, uint8_t *buffer, size_t size) {
    z_stream *stream = state;
    stream->next_out = buffer;
    stream->avail_out = (unsigned)size;
    int status = inflate(stream, Z_NO_FLUSH);
    return status == Z_STREAM_END || (status == Z_OK && stream->avail_out < size)
               ? (ssize_t)(size - stream->avail_out)
               : -1;
}

static struct file *unpack_gzip(void *bytes, size_t size) {
    z_stream stream = {.next_in = bytes, .avail_in = (unsigned)size};
    enum { EXPECT_GZIP_HEADER = 16 };
    if (inflateInit2(&stream, EXPECT_GZIP_HEADER + MAX_WBITS) != Z_OK) {
        fail_memory();
        return NULL;
    }
    struct file *copy = copy_out(pull_gzip, &stream);
    inflateEnd(&stream);
    return copy;
}

bool is_compressed_name(const char *name) {
    return ends_with(name, ".xz") || ends_with(name, ".zst") || ends_with(name, ".gz");
}

struct file *unpack_file(const struct file *packed, const char *name) {
    byte_vector bytes = {0};
    struct file *copy = NULL;
    if (packed->size <= MAX_PACKED_SIZE && file_read_onto(packed, 0, packed->size, &bytes)) {
        if (ends_with(name, ".gz"))
            copy = unpack_gzip(bytes.items, bytes.count);
        else if (ends_with(name, ".xz"))
            copy = unpack_xz(bytes.items, bytes.count);
        else
            copy = unpack_zstd(bytes.items, bytes.count);
    }
    vector_free(&bytes);
    return copy;
}

// minizip reads through this, so that it sees the file that was checked and holds no descriptor to lose.
struct apk_stream {
    const struct file *file;
    uint64_t position;
};

static void *open_stream(void *stream, const void *name, int mode) {
    (void)name, (void)mode;
    return stream;
}

static uLong read_stream(void *unused, void *state, void *buffer, uLong size) {
    (void)unused;
    struct apk_stream *stream = state;
    size = stream->position < stream->file->size ? MIN(size, stream->file->size - stream->position) : 0;
    if (size && !file_read(stream->file, stream->position, buffer, size))
        return 0;
    stream->position += size;
    return size;
}

static ZPOS64_T tell_stream(void *unused, void *state) {
    (void)unused;
    return ((struct apk_stream *)state)->position;
}

static long seek_stream(void *unused, void *state, ZPOS64_T offset, int origin) {
    (void)unused;
    struct apk_stream *stream = state;
    if (origin == ZLIB_FILEFUNC_SEEK_END)
        offset += stream->file->size;
    else if (origin == ZLIB_FILEFUNC_SEEK_CUR)
        offset += stream->position;
    stream->position = offset;
    return 0;
}

static int stream_status(void *unused, void *state) {
    (void)unused, (void)state;
    return failed();
}

static unzFile open_apk(struct apk_stream *stream) {
    zlib_filefunc64_def functions = {.zopen64_file = open_stream,
                                     .zread_file = read_stream,
                                     .ztell64_file = tell_stream,
                                     .zseek64_file = seek_stream,
                                     .zclose_file = stream_status,
                                     .zerror_file = stream_status,
                                     .opaque = stream};
    errno = 0;
    return unzOpen2_64("", &functions);
}

// minizip reports a shortage of memory like a damaged archive.
static void close_apk(unzFile archive, bool succeeded) {
    if (!succeeded && errno == ENOMEM)
        fail_memory();
    unzClose(archive);
}

static ssize_t pull_zip(void *archive, uint8_t *buffer, size_t size) {
    return unzReadCurrentFile(archive, buffer, (unsigned)size);
}

struct file *unpack_apk_entry(const struct file *apk, const char *entry) {
    struct apk_stream stream = {.file = apk};
    unzFile archive = open_apk(&stream);
    bool found = unzLocateFile(archive, entry, 1) == UNZ_OK && unzOpenCurrentFile(archive) == UNZ_OK;
    struct file *copy = found ? copy_out(pull_zip, archive) : NULL;
    close_apk(archive, found);
    return copy;
}

char *apk_entry_at(const struct file *apk, uint64_t offset, uint64_t *start) {
    struct apk_stream stream = {.file = apk};
    unzFile archive = open_apk(&stream);
    char name[1024] = "", *found = NULL;
    unz_file_info64 entry;
    for (int status = unzGoToFirstFile(archive); status == UNZ_OK && !found;
         status = unzGoToNextFile(archive)) {
        if (unzGetCurrentFileInfo64(archive, &entry, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK ||
            entry.compression_method != 0 || !ends_with(name, ".so") || unzOpenCurrentFile(archive) != UNZ_OK)
            continue;
        *start = unzGetCurrentFileZStreamPos64(archive);
        if (offset - *start < entry.uncompressed_size)
            found = text_copy(name);
        unzCloseCurrentFile(archive);
    }
    close_apk(archive, found);
    return found;
}
