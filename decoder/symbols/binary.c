#include "decoder/symbols/binary.h"

#include "decoder/base/printable.h"
#include "decoder/symbols/code.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/lines.h"

static bool is_plain_file(const struct mapped_file *file) {
    return (file->kind == FILE_USER || file->kind == FILE_VDSO) && !file->embedded.size;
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
    binary->named_by = binary;
    return binary;
}

// A snapshot's dumps have no symbols, but vmlinux= may name the ELF file that they were linked from.
static struct binary *add_linked_image(struct binaries *binaries, struct recording *recording) {
    struct mapped_file *file = ARENA_NEW(&recording->arena, struct mapped_file);
    if (!file)
        return NULL;
    *file = (struct mapped_file){.path = binaries->options->search.vmlinux,
                                 .exact_path = binaries->options->search.vmlinux,
                                 .kind = FILE_KERNEL,
                                 .anchor_symbol = "",
                                 .executable = true,
                                 .recording = recording};
    return add_binary(binaries, file);
}

bool binaries_attach(struct binaries *binaries, struct recording *recording) {
    bool has_linked_image = !recording->has_processes && binaries->options->search.vmlinux;
    struct binary *linked_image = has_linked_image ? add_linked_image(binaries, recording) : NULL;
    FOR_EACH (entry, &recording->mapped_files) {
        struct mapped_file *file = *entry;
        uint64_t key = hash_mix(hash_mapped_file(file), is_plain_file(file) ? 0 : (uintptr_t)recording);
        file->binary = map_find(&binaries->by_key, &key, can_share, file);
        if (!file->binary) {
            file->binary = add_binary(binaries, file);
            if (!file->binary || !map_put(&binaries->by_key, key, file->binary))
                return false;
        }
        if (linked_image)
            file->binary->named_by = linked_image;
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
        symbol_table_free(&binary->symbols);
        elf_source_close(&binary->image);
        elf_source_close(&binary->debug);
        arena_free(&binary->arena);
        free(binary);
    }
    vector_free(&binaries->list);
    map_free(&binaries->by_key);
    map_free(&binaries->by_name);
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

void binary_reject(struct binary *binary, const char *path, const char *reason) {
    // After a failure the reason says nothing about the file.
    char *entry = failed() ? NULL : text_format("%s: %s", path, reason);
    if (!entry)
        return;
    make_printable(entry);
    pthread_mutex_lock(&binary->lock);
    const char *before = binary->rejected ? binary->rejected : "";
    const char *all = strstr(before, entry)
                          ? before
                          : arena_format(&binary->arena, "%s%s%s", before, *before ? "; " : "", entry);
    binary->rejected = all ? all : binary->rejected;
    pthread_mutex_unlock(&binary->lock);
    free(entry);
}

const char *binary_rejections(struct binary *binary) {
    pthread_mutex_lock(&binary->lock);
    const char *rejected = binary->rejected;
    pthread_mutex_unlock(&binary->lock);
    return rejected;
}
