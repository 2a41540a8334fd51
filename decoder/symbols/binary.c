#include "decoder/symbols/binary.h"

#include "decoder/base/printable.h"
#include "decoder/symbols/code.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/java_names.h"
#include "decoder/symbols/lines.h"

static bool is_plain_file(const struct mapped_file *file) {
    return (file->kind == FILE_USER || file->kind == FILE_VDSO) && !file->embedded.size && !file->given_path;
}

// Recordings share a binary when its build id proves it the same, or when they would accept the same file.
static bool can_share(const void *object, const void *wanted) {
    const struct mapped_file *a = ((const struct binary *)object)->file, *b = wanted;
    if (!are_same_mapped_file(a, b) || a->executable != b->executable)
        return false;
    if (a->recording == b->recording)
        return true;
    if (!is_plain_file(a) || !is_plain_file(b) || a->recording->machine != b->recording->machine)
        return false;
    return a->build_id.size || (a->kind == FILE_USER && a->has_namesake == b->has_namesake &&
                                a->extent.end_offset == b->extent.end_offset &&
                                strcmp(a->recording->directory, b->recording->directory) == 0);
}

static struct binary *add_binary(struct binaries *binaries, const struct mapped_file *file) {
    struct binary *binary = NEW(struct binary);
    if (!binary || !vector_push(&binaries->list, binary)) {
        free(binary);
        return NULL;
    }
    binary->file = file;
    binary->options = binaries->options;
    binary->set = binaries;
    binary->named_by = binary;
    return binary;
}

// Memory dumps have no symbols, but vmlinux= or kallsyms= may describe the kernel that they hold.
static struct binary *add_dumped_kernel(struct binaries *binaries, struct recording *recording) {
    const struct search_options *given = &binaries->options->search;
    const char *path = given->vmlinux ? given->vmlinux : given->kallsyms;
    if (recording->has_processes || !path)
        return NULL;
    struct mapped_file *file = ARENA_NEW(&recording->arena, struct mapped_file);
    if (!file)
        return NULL;
    *file = (struct mapped_file){.path = arena_printable(&recording->arena, path, SIZE_MAX),
                                 .exact_path = path,
                                 .kind = FILE_KERNEL,
                                 .anchor_symbol = "",
                                 .executable = true,
                                 .recording = recording};
    return file->path ? add_binary(binaries, file) : NULL;
}

static bool attach(struct binaries *binaries, struct mapped_file *file) {
    uint64_t key = hash_mix(hash_mapped_file(file), is_plain_file(file) ? 0 : (uintptr_t)file->recording);
    file->binary = map_find(&binaries->by_key, &key, can_share, file);
    if (file->binary)
        return true;
    file->binary = add_binary(binaries, file);
    return file->binary && map_put(&binaries->by_key, key, file->binary);
}

// A dump's addresses serve as its ELF addresses, so each place where it is mapped is like a segment.
static bool add_dump_segment(const struct region *region) {
    struct elf_summary *summary = &region->file->binary->image.summary;
    uint64_t size = region->end - region->start;
    if (summary->segments.count && vector_last(&summary->segments)->address == region->start)
        return true; // as on the core before
    return vector_push(&summary->segments, (struct segment){.address = region->start,
                                                            .offset = region->offset,
                                                            .size = size,
                                                            .memory_size = size,
                                                            .executable = true});
}

bool binaries_attach(struct binaries *binaries, struct recording *recording) {
    struct binary *dumped_kernel = add_dumped_kernel(binaries, recording);
    FOR_EACH (file, &recording->mapped_files) {
        if (!attach(binaries, *file))
            return false;
        if (dumped_kernel && (*file)->kind == FILE_DUMP)
            (*file)->binary->named_by = dumped_kernel;
    }
    FOR_EACH (change, &recording->changes) {
        const struct mapped_file *file = change->kind == CHANGE_MAP ? change->region.file : NULL;
        if (file && file->kind == FILE_DUMP && !add_dump_segment(&change->region))
            return false;
    }
    return !failed();
}

static bool has_changed(const struct elf_source *source) {
    return source->file && !file_is_current(source->file);
}

// What was read before a file changed is still right for the recording, so a change alone does not count.
bool binaries_are_sound(const struct binaries *binaries) {
    FOR_EACH (binary, &binaries->list)
        if ((*binary)->lines_spoiled ||
            ((*binary)->had_failure && (has_changed(&(*binary)->image) || has_changed(&(*binary)->debug))))
            return false;
    return true;
}

void binaries_free(struct binaries *binaries) {
    FOR_EACH (entry, &binaries->list) {
        struct binary *binary = *entry;
        code_free(binary->code);
        line_index_free(binary->lines);
        if (binary->rules)
            binary->free_rules(binary->rules);
        symbol_table_free(&binary->symbols);
        elf_source_close(&binary->image);
        elf_source_close(&binary->debug);
        arena_free(&binary->arena);
        free(binary);
    }
    vector_free(&binaries->list);
    map_free(&binaries->by_key);
    map_free(&binaries->by_name);
    java_names_free(binaries->java_names);
}

const char *binary_keep_text(struct binary *binary, char *text) {
    if (!text)
        return NULL;
    pthread_mutex_lock(&binary->lock);
    const char *kept = arena_text(&binary->arena, text, SIZE_MAX);
    pthread_mutex_unlock(&binary->lock);
    free(text);
    return kept;
}

const char *binary_printable(struct binary *binary, const char *text) {
    if (!text || is_printable(text))
        return text;
    pthread_mutex_lock(&binary->lock);
    const char *kept = arena_printable(&binary->arena, text, SIZE_MAX);
    pthread_mutex_unlock(&binary->lock);
    return kept;
}

void binary_reject(struct binary *binary, const char *path, const char *reason) {
    // After a failure the reason says nothing about the file.
    char *entry = failed() ? NULL : text_format("%s: %s", path, reason);
    if (!entry)
        return;
    make_printable(entry);
    pthread_mutex_lock(&binary->lock);
    const char *before = binary->rejected ? binary->rejected : "";
    if (!strstr(before, entry)) {
        const char *all = arena_format(&binary->arena, "%s%s%s", before, *before ? "; " : "", entry);
        binary->rejected = all ? all : binary->rejected;
    }
    pthread_mutex_unlock(&binary->lock);
    free(entry);
}

const char *binary_rejections(struct binary *binary) {
    pthread_mutex_lock(&binary->lock);
    const char *rejected = binary->rejected;
    pthread_mutex_unlock(&binary->lock);
    return rejected;
}
