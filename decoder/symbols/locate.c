// Finds a binary's ELF file, and accepts only the right one.
#include "decoder/symbols/embedded.h"
#include "decoder/symbols/identity.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/this_machine.h"
#include "decoder/symbols/unpack.h"

static const char *check_image(struct search *search, const char *path) {
    const struct mapped_file *recorded = search->binary->file;
    struct elf_source *image = &search->binary->image;
    const char *problem = elf_summarise(image->file, &image->summary);
    if (!problem)
        problem = check_build(search, &image->summary, &recorded->build_id);
    if (problem)
        return problem;
    if (image->summary.relocatable != (recorded->kind == FILE_MODULE))
        return "another type of ELF file";
    if (!image->summary.has_code && recorded->kind != FILE_JIT)
        return "a debug file, without the code";
    return recorded->build_id.size ? NULL : check_without_build_id(search, path);
}

static const char *accept_plain_image(struct search *search, struct file *file, const char *path) {
    struct elf_source *image = &search->binary->image;
    image->file = file;
    const char *problem = check_image(search, path);
    if (problem) {
        image->file = NULL; // it stays the caller's
        elf_source_close(image);
    } else {
        file_park(file);
    }
    return problem;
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

// The search's result is the entry to take from an APK, if the recording names one.
static const char *accept_image(struct search *search, struct file *file, const char *path) {
    bool is_apk = ends_with(path, ".apk") && search->binary->file->kind == FILE_USER;
    search->binary->image_offset = 0;
    if (!is_apk && !is_compressed_name(path))
        return accept_plain_image(search, file, path);
    struct file *inner =
        is_apk ? unpack_from_apk(search->binary, file, search->result) : unpack_file(file, path);
    if (!inner)
        return is_apk ? "does not hold the library" : "cannot be unpacked";
    const char *problem = accept_plain_image(search, inner, path);
    file_close(problem ? inner : file);
    return problem;
}

// For a file that has no path. `copy` may be NULL.
static void try_copy(struct search *search, struct file *copy, const char *description) {
    search->place = PLACE_GIVEN;
    if (copy && !accept_plain_image(search, copy, description))
        search->found_at = description;
    else
        file_close(copy);
}

static void search_by_path(struct search *search, const char *path, const char *cache_leaf) {
    search_symfs(search, path);
    search_build_id_cache(search, &search->binary->file->build_id, cache_leaf);
    search_recorded_path(search, path);
    search_beside_recording(search, path);
}

static void search_program(struct search *search, char *path) {
    if (search->binary->file->distinction.apk_offset)
        search_bundle(search, BUNDLED_APK);
    if (ends_with(path, " (deleted)")) {
        search_symfs(search, path);
        search_beside_recording(search, path);
        path[strlen(path) - strlen(" (deleted)")] = 0;
    }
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

// Where distributions keep a kernel's vmlinux: what comes before its release, and what after.
static const char *const kernel_places[][2] = {{"boot/vmlinux-", ""},
                                               {"usr/lib/debug/boot/vmlinux-", ""},
                                               {"usr/lib/debug/lib/modules/", "/vmlinux"},
                                               {"lib/modules/", "/build/vmlinux"}};

// This machine's own kernels are candidates only when a build id can tell whether one is right.
static void search_kernel(struct search *search) {
    const struct binary *binary = search->binary;
    search_given(search, binary->options->search.vmlinux);
    if (!binary->file->recording->has_processes)
        return;
    search_by_path(search, "vmlinux", "elf");
    const char *release = recording_fact(binary->file->recording, "kernel");
    for (size_t i = 0; release && i < COUNT_OF(kernel_places); i++) {
        FOR_EACH (root, &binary->options->search.symfs)
            search_format(search, *root, "%s%s%s", kernel_places[i][0], release, kernel_places[i][1]);
        if (binary->file->build_id.size)
            search_format(search, "", "%s%s%s", kernel_places[i][0], release, kernel_places[i][1]);
    }
}

// Every 64-bit process has the same vdso for as long as a kernel runs, and so has this one.
static void search_vdso(struct search *search) {
    const struct mapped_file *file = search->binary->file;
    search_by_path(search, "[vdso]", "vdso");
    search_by_path(search, "vdso.so", "elf");
    if (search->found_at || failed() || file->distinction.is_32_bit)
        return;
    if (file->build_id.size || ran_this_kernel(file->recording))
        try_copy(search, copy_own_vdso(), "this machine's vdso");
}

static void search_jit_file(struct search *search) {
    const struct mapped_file *file = search->binary->file;
    struct extent copy = file->is_art_cache ? embedded_jit_file(file) : (struct extent){0};
    if (copy.file)
        try_copy(search, unpack_extent(copy), file->recording->path);
}

static void search_image(struct search *search, char *path) {
    const struct mapped_file *file = search->binary->file;
    if (file->kind == FILE_JIT)
        search_jit_file(search);
    if (file->kind != FILE_USER && file->kind != FILE_MODULE && file->kind != FILE_KERNEL &&
        file->kind != FILE_VDSO)
        return;
    search_given(search, file->given_path);
    search_bundle(search, BUNDLED_IMAGE);
    switch (file->kind) {
    case FILE_MODULE: search_module(search, path); break;
    case FILE_KERNEL: search_kernel(search); break;
    case FILE_VDSO: search_vdso(search); break;
    default: search_program(search, path);
    }
    search_debuginfod(search, &file->build_id, false);
}

static void find_text(struct binary *binary) {
    binary->text = (struct segment){0};
    if (binary->file->kind != FILE_USER && binary->file->kind != FILE_VDSO)
        return;
    FOR_EACH (segment, &binary->image.summary.segments)
        if (segment->executable && segment->size > binary->text.size)
            binary->text = *segment;
    binary->text.offset += binary->image_offset;
}

// perf maps a module from the start of its code; simpleperf from wherever its memory starts, and says so.
static bool find_placement(struct binary *binary) {
    bool is_module_of_perf =
        binary->file->kind == FILE_MODULE && binary->file->recording->container == CONTAINER_PERF;
    if (is_module_of_perf && binary->image.summary.has_code_before_text)
        return place_module(binary);
    binary->placement.is_known = is_module_of_perf;
    return embedded_load_placement(binary);
}

static bool locate_image(void *subject) {
    struct binary *binary = subject;
    if (binary->file->kind == FILE_DUMP)
        return true;
    struct search search = {.binary = binary, .accept = accept_image};
    char *path = text_copy(binary->file->exact_path);
    if (path)
        search_image(&search, path);
    free(path);
    binary->image.found_at = search.found_at;
    if (!failed() && find_placement(binary)) {
        find_text(binary);
        return true;
    }
    elf_source_close(&binary->image);
    return false;
}

bool binary_locate(struct binary *binary) {
    return run_once(&binary->located, locate_image, binary);
}
