#include "decoder/symbols/code.h"

#include "decoder/symbols/elf_file.h"

#define CODE_PAGE_SIZE (32 * KIB)
#define MAX_CODE_FILE_SIZE ((uint64_t)64 << 30) // /proc/kcore itself claims terabytes

void code_free(struct code *code) {
    if (!code)
        return;
    for (size_t page = 0; code->pages && page <= code->file->size / CODE_PAGE_SIZE; page++)
        free(code->pages[page]);
    if (code->caches)
        code->free_caches(code->caches);
    elf_source_close(&code->core);
    free(code->pages);
    free(code);
}

static void open_core(struct code *code, const char *directory) {
    const char *why_not;
    char *path = path_under(directory, "kcore");
    code->core.file = path ? file_try_open(path, &why_not) : NULL;
    if (code->core.file && elf_summarise(code->core.file, &code->core.summary))
        elf_source_close(&code->core);
    if (code->core.file)
        file_park(code->core.file);
    free(path);
}

// NULL if the binary's own file cannot give the code.
static const struct file *own_file_of(struct binary *binary) {
    if (binary->file->dump)
        return binary->file->dump;
    if (!binary_locate(binary) || !binary->image.summary.has_code)
        return NULL;
    return binary->file->kind != FILE_MODULE || binary->placement.is_known ? binary->image.file : NULL;
}

static bool open_code(void *subject) {
    struct binary *binary = subject;
    const struct mapped_file *file = binary->file;
    struct code *code = NEW(struct code);
    if (!code)
        return false;
    code->binary = binary;
    if (file->recording->kcore_directory &&
        (file->kind == FILE_KERNEL || file->kind == FILE_MODULE || file->kind == FILE_BPF))
        open_core(code, file->recording->kcore_directory);
    code->file = code->core.file ? code->core.file : own_file_of(binary);
    code->unrelocated = file->kind == FILE_MODULE && !code->core.file;
    if (code->file && code->file->size <= MAX_CODE_FILE_SIZE && !failed())
        code->pages = allocate(code->file->size / CODE_PAGE_SIZE + 1, sizeof *code->pages);
    if (code->pages)
        binary->code = code;
    else
        code_free(code);
    return !failed();
}

// `segment` lies `shift` above its own address at run time.
static struct code_span span_of_segment(struct code *code, const struct segment *segment, uint64_t shift) {
    if (!segment || segment->offset > code->file->size)
        return (struct code_span){0};
    uint64_t start = segment->address + shift, size = MIN(segment->size, code->file->size - segment->offset);
    return (struct code_span){.code = code,
                              .start = start,
                              .end = start + MIN(size, UINT64_MAX - start),
                              .bias = start - segment->offset};
}

static struct code_span span_in_mapping(struct binary *binary, struct place place) {
    struct code *code = binary->code;
    if (code->core.file)
        return span_of_segment(code, segment_with_address(&code->core.summary, place.pc), 0);
    if (binary->file->kind == FILE_KERNEL || binary->file->kind == FILE_MODULE) {
        struct location location = place_location(place);
        const struct segment *segment =
            location.binary ? segment_with_address(&binary->image.summary, location.address) : NULL;
        return span_of_segment(code, segment, place.pc - location.address);
    }
    const struct region *region = &place.mapping->region;
    struct segment rest = {
        .address = region->start, .offset = region->offset - binary->image_offset, .size = UINT64_MAX};
    return span_of_segment(code, &rest, 0);
}

// A dump has the bytes that really ran, so it wins over an image that the user has put in the same place.
static const struct mapping *dump_under(const struct mapping *image, uint64_t address) {
    if (!image->region.memory_spaces || image->region.file->kind == FILE_DUMP)
        return NULL;
    FOR_EACH (mapping, &image->space->mappings)
        if (mapping->region.file->dump && mapping_covers(mapping, address))
            return mapping;
    return NULL;
}

struct code_span code_span_at(struct place place, int64_t moment) {
    struct binary *binary = place.mapping ? place.mapping->region.file->binary : NULL;
    const struct mapping *dump = binary ? dump_under(place.mapping, place.pc) : NULL;
    if (dump)
        binary = dump->region.file->binary;
    if (!binary || !run_once(&binary->code_opened, open_code, binary) || !binary->code)
        return (struct code_span){0};
    struct code_span span = span_in_mapping(binary, dump ? place_in(dump, place.pc) : place);
    if (dump) {
        span.start = MAX(span.start, dump->region.start);
        span.end = MIN(span.end, dump->region.end);
    }
    span.start = MAX(span.start, place.mapping->region.start);
    span.end = MIN(span.end, place.mapping->region.end);
    if (place.pc < span.start || place.pc >= span.end)
        return (struct code_span){0};
    if (place.mapping->space->pid == UNKNOWN_ID) { // the kernel
        span.pokes = binary->file->recording->pokes.items;
        span.poke_count = binary->file->recording->pokes.count;
        span.applied_pokes = PARTITION_POINT(i, 0, span.poke_count, span.pokes[i].moment <= moment);
    }
    return span;
}

struct code_span code_span_of(struct location location) {
    struct binary *binary = location.binary;
    if (!run_once(&binary->code_opened, open_code, binary) || !binary->code)
        return (struct code_span){0};
    struct code *code = binary->code;
    if (!code->core.file)
        return span_of_segment(code, segment_with_address(&binary->image.summary, location.address), 0);
    if (!binary_load_symbols(binary))
        return (struct code_span){0};
    uint64_t slide = binary->file->kind == FILE_MODULE
                         ? binary->file->distinction.load_address - binary->placement.shift
                         : binary->kernel_slide;
    return span_of_segment(code, segment_with_address(&code->core.summary, location.address + slide), -slide);
}

// Threads may read a page at the same time. The first copy to arrive stays.
static const uint8_t *page_of(struct code *code, size_t number) {
    uint8_t *page = atomic_load_explicit(&code->pages[number], memory_order_acquire), *known = NULL;
    if (page)
        return page;
    uint64_t offset = number * CODE_PAGE_SIZE;
    size_t size = MIN(code->file->size - offset, CODE_PAGE_SIZE);
    page = allocate(size, 1);
    bool is_read = page && file_read(code->file, offset, page, size);
    if (is_read && atomic_compare_exchange_strong(&code->pages[number], &known, page))
        return page;
    free(page);
    if (!known)
        code->binary->had_failure = true;
    return known;
}

static void overlay(uint8_t *buffer, uint64_t address, size_t size, uint64_t at, const uint8_t *bytes,
                    size_t count) {
    if (at - address < size || address - at < count)
        for (size_t i = 0; i < count; i++)
            if (at + i - address < size)
                buffer[at + i - address] = bytes[i];
}

// The image may date from before or after any poke, so later ones are undone and earlier ones redone.
static void apply_pokes(const struct code_span *span, uint64_t address, uint8_t *buffer, size_t size) {
    for (size_t i = span->poke_count; i-- > span->applied_pokes;)
        overlay(buffer, address, size, span->pokes[i].address, span->pokes[i].old_bytes,
                span->pokes[i].old_size);
    for (size_t i = 0; i < span->applied_pokes; i++)
        overlay(buffer, address, size, span->pokes[i].address, span->pokes[i].new_bytes,
                span->pokes[i].new_size);
}

size_t code_span_read(const struct code_span *span, uint64_t address, void *buffer, size_t size) {
    if (!span->code || address < span->start || address >= span->end)
        return 0;
    size = MIN(size, span->end - address);
    for (size_t done = 0; done < size;) {
        uint64_t offset = address + done - span->bias;
        const uint8_t *page = page_of(span->code, offset / CODE_PAGE_SIZE);
        if (!page)
            return 0;
        size_t part = MIN(size - done, CODE_PAGE_SIZE - offset % CODE_PAGE_SIZE);
        memcpy((uint8_t *)buffer + done, page + offset % CODE_PAGE_SIZE, part);
        done += part;
    }
    apply_pokes(span, address, buffer, size);
    return size;
}
