#include "decoder/symbols/images.h"

#include "decoder/recording/builder.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/embedded.h"
#include "decoder/symbols/place.h"

typedef VECTOR(struct change) change_vector;

// The lowest address that the file loads anything at. NULL if it loads nothing.
static const struct segment *lowest_segment(const struct elf_summary *summary) {
    const struct segment *lowest = NULL;
    FOR_EACH (segment, &summary->segments)
        if (segment->size && (!lowest || segment->address < lowest->address))
            lowest = segment;
    return lowest;
}

static struct mapped_file *add_elf_file(struct recording *recording, const char *name, const char *path) {
    struct mapped_file wanted = {.path = name, .kind = FILE_USER, .given_path = path, .executable = true};
    return recording_add_file(recording, wanted);
}

// `like` gives the file, the owner and the memory spaces.
static bool map_segments(const struct elf_summary *summary, uint64_t slide, struct change like,
                         change_vector *changes) {
    FOR_EACH (segment, &summary->segments) {
        like.region.start = segment->address + slide;
        like.region.end = like.region.start + MIN(segment->size, UINT64_MAX - like.region.start);
        like.region.offset = segment->offset;
        like.region.permissions = PERMISSION_READ | (segment->executable ? PERMISSION_EXECUTE : 0);
        if (segment->size && !vector_push(changes, like))
            return false;
    }
    return true;
}

// A dump's address may be where the file was linked, where its first segment was loaded, or where its first
// byte would lie.
static uint64_t slide_of_dump(const struct elf_summary *summary, uint64_t address) {
    const struct segment *lowest = lowest_segment(summary);
    uint64_t file_start = lowest->address - lowest->offset;
    if (summary->is_position_independent)
        return address - file_start;
    if (address == 0 || address == file_start || segment_with_address(summary, address))
        return 0;
    return address - lowest->address;
}

// A copy of loaded memory can start with an ELF header too, but has no sections. A part of an ELF file is
// mapped as it is, and gains only the names.
static bool add_dump(struct recording *recording, struct change dump, change_vector *changes) {
    struct mapped_file *raw = dump.region.file;
    struct elf_source elf = {0};
    bool is_elf = raw->dump && raw->dump->path && !elf_summarise(raw->dump, &elf.summary) &&
                  elf.summary.has_sections && !elf.summary.relocatable && lowest_segment(&elf.summary);
    if (is_elf) {
        raw->executable = false; // so that it is not listed twice
        dump.region.file = add_elf_file(recording, raw->exact_path, raw->dump->path);
    }
    bool ok = !failed();
    if (ok && is_elf && dump.region.offset == 0)
        ok = map_segments(&elf.summary, slide_of_dump(&elf.summary, dump.region.start), dump, changes);
    else if (ok)
        ok = vector_push(changes, dump);
    elf_source_close(&elf);
    return ok;
}

static bool has_base_name(const char *recorded, const char *path) {
    const char *name = path_base_name(path);
    if (!starts_with(path_base_name(recorded), name))
        return false;
    const char *rest = path_base_name(recorded) + strlen(name);
    return !*rest || strcmp(rest, " (deleted)") == 0;
}

// Makes the file the first choice for the recorded files of its name or build id, and says whether there are
// any.
static bool vouch_for(struct recording *recording, const struct image_option *image,
                      const struct elf_summary *summary) {
    bool is_recorded = false;
    FOR_EACH (file, &recording->mapped_files)
        if (build_ids_match(&(*file)->build_id, &summary->build_id) ||
            has_base_name((*file)->exact_path, image->name)) {
            (*file)->given_path = image->path;
            is_recorded = true;
        }
    return is_recorded;
}

static bool map_flat_image(struct recording *recording, const struct image_option *image, struct file *file,
                           struct change like, change_vector *changes) {
    if (!image->has_address)
        return fail("image=%s is not a little-endian ELF file, so it needs an address: image=FILE@ADDRESS",
                    image->path);
    struct mapped_file wanted = {.path = image->name, .kind = FILE_DUMP, .dump = file, .executable = true};
    like.region.file = recording_add_file(recording, wanted);
    like.region.start = image->address;
    like.region.end = image->address + MIN(file->size, UINT64_MAX - image->address);
    like.region.permissions = PERMISSION_READ | PERMISSION_EXECUTE;
    return like.region.file && vector_push(changes, like);
}

static bool map_elf_image(struct recording *recording, const struct image_option *image,
                          const struct elf_summary *summary, struct change like, change_vector *changes) {
    if (!image->has_address && recording->has_processes) {
        // One that could lie anywhere may be meant for another recording of the trace.
        if (vouch_for(recording, image, summary) || summary->is_position_independent || summary->relocatable)
            return true;
    }
    const struct segment *lowest = lowest_segment(summary);
    if (summary->relocatable || !summary->has_code || !lowest)
        return fail("image=%s has no linked code; give the file that the linker wrote", image->path);
    like.region.file = add_elf_file(recording, image->name, image->path);
    uint64_t slide = image->has_address ? image->address - lowest->address : 0;
    return like.region.file && map_segments(summary, slide, like, changes);
}

// An image is where the kernel is: in the addresses that all processes share.
static bool map_image(struct recording *recording, const struct image_option *image, change_vector *changes) {
    struct change like = {.moment = MOMENT_FIRST,
                          .kind = CHANGE_MAP,
                          .pid = UNKNOWN_ID,
                          .region.memory_spaces = recording->has_processes ? 0 : SPACE_ANY};
    struct file *file = recording_keep(recording, file_open(image->path));
    if (!file)
        return false;
    struct elf_source elf = {0};
    if (!elf_summarise(file, &elf.summary))
        map_elf_image(recording, image, &elf.summary, like, changes);
    else if (!failed())
        map_flat_image(recording, image, file, like, changes);
    elf_source_close(&elf);
    return !failed();
}

// Of dumps that overlap the first counts, so the images come first.
static bool merge_for_cores(struct recording *recording, const change_vector *images, change_vector *merged) {
    for (size_t cpu = 0; cpu < MAX(recording->cpus.count, 1); cpu++) {
        if (cpu < recording->cpus.count && !recording->cpus.items[cpu].listed)
            continue;
        FOR_EACH (image, images) {
            if (!vector_push(merged, *image))
                return false;
            vector_last(merged)->pid = (int32_t)cpu;
        }
    }
    FOR_EACH (change, &recording->changes) {
        bool is_dump =
            change->kind == CHANGE_MAP && change->region.file && change->region.file->kind == FILE_DUMP;
        if (!(is_dump ? add_dump(recording, *change, merged) : vector_push(merged, *change)))
            return false;
    }
    return true;
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->order, b->order);
}

// A later mapping replaces an earlier one, so each added one comes after the recorded ones of its moment.
static bool merge_for_processes(const struct recording *recording, change_vector *added,
                                change_vector *merged) {
    FOR_EACH (change, added)
        change->order = (uint32_t)(change - added->items);
    vector_sort(added, compare_changes);
    if (!vector_reserve(merged, recording->changes.count + added->count))
        return false;
    size_t next = 0;
    FOR_EACH (change, &recording->changes) {
        while (next < added->count && added->items[next].moment < change->moment)
            merged->items[merged->count++] = added->items[next++];
        merged->items[merged->count++] = *change;
    }
    while (next < added->count)
        merged->items[merged->count++] = added->items[next++];
    return true;
}

static int64_t last_start_of(const struct recording *recording, int32_t pid) {
    int64_t moment = MOMENT_FIRST;
    FOR_EACH (change, &recording->changes)
        if (change->pid == pid &&
            (change->kind == CHANGE_EXEC || (change->kind == CHANGE_FORK && change->tid == pid)))
            moment = change->moment;
    return moment;
}

// For a JIT map that simpleperf has stored: a mapping for each function.
static bool map_jit_functions(struct recording *recording, struct mapped_file *file, change_vector *changes) {
    int32_t pid = file->distinction.pid;
    struct change change = {
        .moment = last_start_of(recording, pid), .kind = CHANGE_MAP, .pid = pid, .tid = pid};
    struct symbol_table table = {0};
    embedded_load_symbols(file, &table);
    FOR_EACH (symbol, &table.symbols) {
        change.region = (struct region){.start = symbol->address,
                                        .end = symbol->address + symbol->size,
                                        .file = file,
                                        .permissions = PERMISSION_READ | PERMISSION_EXECUTE};
        if (!vector_push(changes, change))
            break;
    }
    symbol_table_free(&table);
    return !failed();
}

static bool merge(struct recording *recording, change_vector *images) {
    change_vector merged = {0};
    bool ok = recording->has_processes ? merge_for_processes(recording, images, &merged)
                                       : merge_for_cores(recording, images, &merged);
    recording->changes.count = 0;
    FOR_EACH (change, &merged)
        ok = ok && recording_add_change(recording, *change);
    vector_free(&merged);
    return ok;
}

bool recording_add_images(struct recording *recording, const struct options *options) {
    change_vector images = {0};
    bool ok = true;
    FOR_EACH (file, &recording->mapped_files)
        if ((*file)->kind == FILE_JIT && (*file)->embedded.size && !(*file)->extent.end_address)
            ok = ok && map_jit_functions(recording, *file, &images);
    FOR_EACH (image, &options->search.images)
        ok = ok && map_image(recording, image, &images);
    if (ok && (images.count || !recording->has_processes))
        ok = merge(recording, &images);
    vector_free(&images);
    return ok;
}
