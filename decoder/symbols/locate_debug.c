// Finds the debug file of a binary's image.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/identity.h"

#include <stdio.h>
#include <zlib.h>

static bool has_checksum(const struct file *file, uint32_t expected) {
    uint8_t buffer[16 * KIB];
    unsigned long crc = 0;
    for (uint64_t done = 0; done < file->size; done += sizeof buffer) {
        size_t size = MIN(file->size - done, sizeof buffer);
        if (!keep_going() || !file_read(file, done, buffer, size))
            return false;
        crc = crc32(crc, buffer, (unsigned)size);
    }
    return crc == expected;
}

static const char *accept_debug_file(struct search *search, struct file *file, const char *path) {
    (void)path;
    const struct elf_summary *image = &search->binary->image.summary;
    struct elf_source *debug = &search->binary->debug;
    const char *problem = elf_summarise(file, &debug->summary);
    if (!problem)
        problem = check_build(search, &debug->summary, &image->build_id);
    if (!problem && !image->build_id.size && !has_checksum(file, image->debug_link_crc))
        problem = "does not match the debug link's checksum";
    if (!problem && !debug->summary.has_dwarf &&
        (image->has_symbol_table || !debug->summary.has_symbol_table))
        problem = "has no debug information";
    if (problem) {
        elf_source_close(debug);
        return problem;
    }
    file_park(file);
    debug->file = file;
    return NULL;
}

static void search_debug_by_id(struct search *search, const struct build_id *id) {
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format(id, text);
    FOR_EACH (root, &search->binary->options->search.symfs) {
        search_format(search, *root, "usr/lib/debug/.build-id/%.2s/%s.debug", text, text + 2);
        search_format(search, *root, ".build-id/%.2s/%s.debug", text, text + 2);
    }
    search_build_id_cache(search, id, "debug");
    search_format(search, "", "usr/lib/debug/.build-id/%.2s/%s.debug", text, text + 2);
}

static void search_debug_by_name(struct search *search, const char *name) {
    const struct binary *binary = search->binary;
    char *found_in = path_directory(binary->image.found_at),
         *recorded_in = path_directory(binary->file->exact_path);
    if (found_in && recorded_in) {
        if (strcmp(name, path_base_name(binary->image.found_at)) != 0)
            search_under(search, found_in, name);
        search_format(search, found_in, ".debug/%s", name);
        FOR_EACH (root, &binary->options->search.symfs) {
            search_format(search, *root, "usr/lib/debug/%s/%s", recorded_in, name);
            if (strcmp(name, path_base_name(binary->image.found_at)) != 0)
                search_under(search, *root, name);
        }
        search_format(search, "/usr/lib/debug", "%s/%s", recorded_in, name);
    }
    free(found_in);
    free(recorded_in);
}

static bool locate_debug_file(void *subject) {
    struct binary *binary = subject;
    const struct elf_summary *image = &binary->image.summary;
    if (!binary->image.file || binary->file->kind == FILE_JIT ||
        (image->has_dwarf && image->has_symbol_table))
        return true;
    struct search search = {.binary = binary, .accept = accept_debug_file};
    search_bundle(&search, BUNDLED_DEBUG_FILE);
    if (*image->debug_link && !image->build_id.size)
        search_debug_by_name(&search, image->debug_link);
    if (image->build_id.size) {
        char usual_name[512];
        snprintf(usual_name, sizeof usual_name, "%s.debug", path_base_name(binary->file->exact_path));
        search_debug_by_id(&search, &image->build_id);
        search_debug_by_name(&search, *image->debug_link ? image->debug_link : usual_name);
        search_debuginfod(&search, &image->build_id, true);
    }
    binary->debug.found_at = search.found_at;
    if (failed())
        elf_source_close(&binary->debug);
    return !failed();
}

bool binary_locate_debug(struct binary *binary) {
    return binary_locate(binary) && run_once(&binary->debug_located, locate_debug_file, binary);
}
