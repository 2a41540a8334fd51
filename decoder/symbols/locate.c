// Finds a binary's ELF file and its debug file, and accepts only the right ones.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/embedded.h"
#include "decoder/symbols/search.h"
#include "decoder/symbols/unpack.h"

#include <stdio.h>
#include <zlib.h>

static bool runs_on(uint16_t elf_machine, enum machine machine) {
    switch (machine) {
    case MACHINE_ARM64: return elf_machine == EM_AARCH64 || elf_machine == EM_ARM;
    case MACHINE_ARM: return elf_machine == EM_ARM;
    case MACHINE_X86_64: return elf_machine == EM_X86_64 || elf_machine == EM_386;
    case MACHINE_X86: return elf_machine == EM_386;
    default: return true;
    }
}

static const char *check_identity(struct search *search, const struct elf_summary *summary,
                                  const struct build_id *id) {
    const struct recording *recording = search->binary->file->recording;
    char found[BUILD_ID_TEXT_SIZE];
    build_id_format(&summary->build_id, found);
    if (!runs_on(summary->machine, recording->machine))
        snprintf(search->reason, sizeof search->reason, "built for another machine (ELF machine %u), not %s",
                 summary->machine, machine_name(recording->machine));
    else if (id->size && !build_ids_match(&summary->build_id, id))
        snprintf(search->reason, sizeof search->reason, "another build id (%s)", *found ? found : "none");
    else
        return NULL;
    return search->reason;
}

static const char *conclude(struct elf_source *source, struct file *file, const char *problem) {
    if (problem) {
        elf_source_close(source);
    } else {
        file_park(file);
        source->file = file;
    }
    return problem;
}

static const char *accept_plain_image(struct search *search, struct file *file) {
    struct elf_source *image = &search->binary->image;
    const char *problem = elf_summarise(file, &image->summary);
    if (!problem)
        problem = check_identity(search, &image->summary, &search->binary->file->build_id);
    if (!problem && image->summary.relocatable != (search->binary->file->kind == FILE_MODULE))
        problem = "another type of ELF file";
    if (!problem && !image->summary.has_code)
        problem = "a debug file, without the code";
    return conclude(image, file, problem);
}

static struct file *unpack_from_apk(struct binary *binary, const struct file *apk, const char *entry) {
    if (entry)
        return unpack_apk_entry(apk, entry);
    uint64_t start = 0;
    char *name = apk_entry_at(apk, binary->file->distinction.apk_offset, &start);
    struct file *library = name ? unpack_apk_entry(apk, name) : NULL;
    binary->image_offset = start;
    free(name);
    return library;
}

static const char *accept_image(struct search *search, struct file *file, const char *path) {
    bool is_apk = ends_with(path, ".apk") && search->binary->file->kind == FILE_USER;
    search->binary->image_offset = 0;
    if (!is_apk && !is_compressed_name(path))
        return accept_plain_image(search, file);
    struct file *inner =
        is_apk ? unpack_from_apk(search->binary, file, search->result) : unpack_file(file, path);
    const char *problem = !inner ? (is_apk ? "does not hold the library" : "cannot be unpacked")
                                 : accept_plain_image(search, inner);
    file_close(problem ? inner : file);
    return problem;
}

static void search_by_path(struct search *search, const char *path, const char *cache_leaf) {
    search_symfs(search, path);
    search_build_id_cache(search, &search->binary->file->build_id, cache_leaf);
    if (path[0] == '/')
        search_under(search, "", path);
    search_beside_recording(search, path);
}

static void search_program(struct search *search, char *path) {
    if (ends_with(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = 0;
    // simpleperf writes a library inside an APK as APK!/ENTRY.
    char *separator = strstr(path, "!/");
    if (separator) {
        search_symfs(search, path);
        search_beside_recording(search, path);
        *separator = 0;
        search->result = separator + 2;
    }
    search_by_path(search, path, "elf");
}

static void search_module(struct search *search, char *path) {
    static const char *const endings[] = {"", ".xz", ".zst", ".gz"};
    if (is_compressed_name(path))
        *strrchr(path, '.') = 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *name = path[0] == '['
                         ? text_format("%.*s.ko%s", (int)strcspn(path + 1, "]"), path + 1, endings[i])
                         : text_format("%s%s", path, endings[i]);
        if (name)
            search_by_path(search, name, "elf");
        free(name);
    }
}

// This machine's own kernels are candidates only when a build id can tell whether one is right.
static void search_kernel(struct search *search) {
    static const char *const places[] = {"boot/vmlinux-%s", "usr/lib/debug/boot/vmlinux-%s",
                                         "usr/lib/debug/lib/modules/%s/vmlinux",
                                         "lib/modules/%s/build/vmlinux"};
    const struct binary *binary = search->binary;
    if (binary->options->search.vmlinux)
        search_under(search, "", binary->options->search.vmlinux);
    search_by_path(search, "vmlinux", "elf");
    const char *release = recording_fact(binary->file->recording, "kernel");
    for (size_t i = 0; release && i < COUNT_OF(places); i++) {
        const char *rest = strstr(places[i], "%s");
        int length = (int)(rest - places[i]);
        FOR_EACH (root, &binary->options->search.symfs)
            search_format(search, *root, "%.*s%s%s", length, places[i], release, rest + 2);
        if (binary->file->build_id.size)
            search_format(search, "", "%.*s%s%s", length, places[i], release, rest + 2);
    }
}

static void search_image(struct search *search, char *path) {
    switch (search->binary->file->kind) {
    case FILE_USER: search_program(search, path); break;
    case FILE_MODULE: search_module(search, path); break;
    case FILE_KERNEL: search_kernel(search); break;
    case FILE_VDSO:
        search_by_path(search, "[vdso]", "vdso");
        search_by_path(search, "vdso.so", "elf");
        break;
    default: return;
    }
    search_debuginfod(search, &search->binary->file->build_id, false);
}

static bool locate_image(void *subject) {
    struct binary *binary = subject;
    struct search search = {.binary = binary, .accept = accept_image};
    char *path = text_copy(binary->file->exact_path);
    if (path)
        search_image(&search, path);
    free(path);
    binary->image.found_at = search.found_at;
    if (!failed() && embedded_read(binary, NULL))
        return true;
    elf_source_close(&binary->image);
    return false;
}

bool binary_locate(struct binary *binary) {
    return run_once(&binary->located, locate_image, binary);
}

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
        problem = check_identity(search, &debug->summary, &image->build_id);
    if (!problem && !image->build_id.size && !has_checksum(file, image->debug_link_crc))
        problem = "does not match the debug link's checksum";
    if (!problem && !debug->summary.has_dwarf &&
        (image->has_symbol_table || !debug->summary.has_symbol_table))
        problem = "has no debug information";
    return conclude(debug, file, problem);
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
         *recorded_in = path_directory(binary->file->path);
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
    if (!binary->image.file || (image->has_dwarf && image->has_symbol_table))
        return true;
    struct search search = {.binary = binary, .accept = accept_debug_file};
    if (*image->debug_link && !image->build_id.size)
        search_debug_by_name(&search, image->debug_link);
    if (image->build_id.size) {
        char usual_name[512];
        snprintf(usual_name, sizeof usual_name, "%s.debug", path_base_name(binary->file->path));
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
