// What each mapping maps: classifies names, and attaches the header's build ids and symbol tables.
#include "decoder/recording/perf.h"

#include <stdio.h>

enum { MISC_NOT_EXECUTABLE = 0x2000, MISC_HAS_BUILD_ID = 0x4000, MISC_BUILD_ID_SIZE = 0x8000 };
enum { MAP_FLAG_SHARED = 1, KSYMBOL_REMOVED = 1, MAX_PATH = 4096 };
// simpleperf adds a bit of its own, for code whose symbols have run-time addresses.
enum { PROTECTION_PERMISSIONS = 7, PROTECTION_ART_CACHE = 0x4000 };

static const char kernel_name[] = "[kernel.kallsyms]";

static bool is_anonymous(const char *path) {
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "["};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

static struct build_id build_id_of(const uint8_t *bytes, size_t size) {
    struct build_id id = {.size = (uint8_t)MIN(size, MAX_BUILD_ID)};
    memcpy(id.bytes, bytes, id.size);
    static const uint8_t zeros[MAX_BUILD_ID];
    return memcmp(id.bytes, zeros, sizeof zeros) == 0 ? (struct build_id){0} : id;
}

// In kernel mappings an offset is simply the run-time address.
static bool describe_kernel(struct perf_reader *perf, struct mapped_file *file, struct region *region) {
    const char *symbol =
        file->path + (starts_with(file->path, kernel_name) ? strlen(kernel_name) : strlen(file->path));
    file->anchor_symbol = arena_text(&perf->recording->arena, symbol, MAX_PATH);
    file->distinction.anchor_address = *symbol ? region->offset : region->start;
    file->kind = FILE_KERNEL;
    file->path = kernel_name;
    region->offset = region->start;
    return file->anchor_symbol != NULL;
}

static bool classify(struct perf_reader *perf, struct mapped_file *file, struct change *change,
                     bool in_kernel) {
    if (in_kernel) {
        change->pid = UNKNOWN_ID;
        if (starts_with(file->path, "[kernel.") || starts_with(path_base_name(file->path), "vmlinux"))
            return describe_kernel(perf, file, &change->region);
        file->kind = FILE_MODULE;
        file->distinction.load_address = change->region.start;
        change->region.offset = 0;
    } else if (file->is_art_cache) {
        file->kind = FILE_JIT;
    } else if (starts_with(file->path, "[vdso")) {
        file->kind = FILE_VDSO;
        file->distinction.is_32_bit = change->region.end <= UINT32_MAX;
        change->region.offset = 0;
    } else if (ends_with(file->path, ".apk") && file->executable) {
        file->distinction.apk_offset = change->region.offset;
    } else if (is_anonymous(file->path)) {
        file->kind = file->executable ? FILE_JIT : FILE_NONE;
        file->distinction = (struct file_distinction){.pid = file->executable ? change->pid : 0};
    }
    return true;
}

// Either a build id, or the device, the inode and its generation.
static void read_identity(struct record *record, struct mapped_file *file) {
    enum { IDENTITY_SIZE = 24, BUILD_ID_AT = 4, INODE_AT = 8, GENERATION_AT = 16 };
    const uint8_t *identity = read_bytes(&record->body, IDENTITY_SIZE);
    if (!identity)
        return;
    if (record->misc & MISC_HAS_BUILD_ID) {
        file->build_id = build_id_of(identity + BUILD_ID_AT, identity[0]);
    } else {
        file->distinction.inode = load_u64(identity + INODE_AT);
        file->inode_generation = load_u64(identity + GENERATION_AT);
    }
}

static void read_mmap2_details(struct record *record, struct mapped_file *file, struct region *region) {
    read_identity(record, file);
    uint32_t protection = read_u32(&record->body), flags = read_u32(&record->body);
    file->is_art_cache = protection & PROTECTION_ART_CACHE;
    // simpleperf leaves the protection of made-up records out.
    if (protection & PROTECTION_PERMISSIONS || record->misc & MISC_NOT_EXECUTABLE)
        region->permissions = protection & PROTECTION_PERMISSIONS;
    if (flags & MAP_FLAG_SHARED)
        region->permissions |= PERMISSION_SHARED;
}

static void read_range(struct region *region, uint64_t start, uint64_t size) {
    region->start = start;
    region->end = start + MIN(size, UINT64_MAX - start);
}

static void copy_path(char path[MAX_PATH + 1], struct reader field) {
    size_t size = MIN(field.left, MAX_PATH);
    memcpy(path, field.at, size);
    path[size] = 0;
}

static void include_in_extent(struct mapped_extent *extent, const struct region *region) {
    bool is_first = extent->end_address == 0;
    extent->first_offset = is_first ? region->offset : MIN(extent->first_offset, region->offset);
    extent->end_offset = MAX(extent->end_offset, region->offset + (region->end - region->start));
    extent->end_address = MAX(extent->end_address, region->end);
}

bool perf_read_mmap(struct perf_reader *perf, struct record record, struct origin origin) {
    perf->recording->mmap_count++;
    enum cpu_mode mode = record.misc & MISC_MODE;
    if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
        return true;
    struct change change = {.moment = origin.moment, .kind = CHANGE_MAP};
    change.pid = read_i32(&record.body);
    change.tid = read_i32(&record.body);
    uint64_t start = read_u64(&record.body);
    read_range(&change.region, start, read_u64(&record.body));
    change.region.offset = read_u64(&record.body);
    change.region.permissions =
        PERMISSION_READ | (record.misc & MISC_NOT_EXECUTABLE ? 0 : PERMISSION_EXECUTE);

    char path[MAX_PATH + 1];
    struct mapped_file file = {.path = path};
    if (record.type == RECORD_MMAP2)
        read_mmap2_details(&record, &file, &change.region);
    copy_path(path, record.body);
    file.executable = change.region.permissions & PERMISSION_EXECUTE;
    if (!classify(perf, &file, &change, mode == MODE_KERNEL || change.pid == UNKNOWN_ID))
        return false;
    change.region.file = recording_add_file(perf->recording, file);
    if (!change.region.file)
        return false;
    if (file.executable)
        include_in_extent(&change.region.file->extent, &change.region);
    return recording_add_change(perf->recording, change);
}

bool perf_read_ksymbol(struct perf_reader *perf, struct record record, struct origin origin) {
    struct change change = {.moment = origin.moment, .kind = CHANGE_MAP, .pid = UNKNOWN_ID};
    uint64_t start = read_u64(&record.body);
    read_range(&change.region, start, read_u32(&record.body));
    change.region.permissions = PERMISSION_READ | PERMISSION_EXECUTE;
    bool removed = read_u32(&record.body) >> 16 & KSYMBOL_REMOVED;
    char name[MAX_PATH + 1];
    copy_path(name, record.body);
    struct mapped_file file = {.path = name,
                               .kind = FILE_BPF,
                               .executable = true,
                               .distinction.code_size = change.region.end - start};
    if (!removed)
        change.region.file = recording_add_file(perf->recording, file);
    return !failed() && recording_add_change(perf->recording, change);
}

static bool has_path(const void *object, const void *wanted) {
    return strcmp(((const struct path_detail *)object)->path, wanted) == 0;
}

struct path_detail *perf_detail_of(struct perf_reader *perf, const char *path) {
    uint64_t key = hash_text(path);
    struct path_detail *detail = map_find(&perf->details_by_path, &key, has_path, path);
    if (detail)
        return detail;
    detail = ARENA_NEW(&perf->recording->arena, struct path_detail);
    if (!detail)
        return NULL;
    detail->path = arena_text(&perf->recording->arena, path, MAX_PATH);
    return detail->path && map_put(&perf->details_by_path, key, detail) ? detail : NULL;
}

bool perf_read_build_id(struct perf_reader *perf, struct record record) {
    enum cpu_mode mode = record.misc & MISC_MODE;
    read_i32(&record.body);
    const uint8_t *bytes = read_bytes(&record.body, 24);
    if (!bytes || mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
        return true;
    char path[MAX_PATH + 1];
    copy_path(path, record.body);
    bool is_vmlinux = mode == MODE_KERNEL && starts_with(path_base_name(path), "vmlinux");
    struct path_detail *detail = perf_detail_of(perf, is_vmlinux ? kernel_name : path);
    if (!detail)
        return false;
    struct build_id id =
        build_id_of(bytes, record.misc & MISC_BUILD_ID_SIZE ? bytes[MAX_BUILD_ID] : MAX_BUILD_ID);
    if (detail->build_id.size && id.size && memcmp(detail->build_id.bytes, id.bytes, MAX_BUILD_ID) != 0)
        detail->has_several_ids = true;
    detail->build_id = id;
    return true;
}

static bool is_64_bit(const struct recording *recording) {
    return recording->machine != MACHINE_ARM && recording->machine != MACHINE_X86;
}

static bool attach_details(struct perf_reader *perf, struct mapped_file *file) {
    struct recording *recording = perf->recording;
    bool is_compat_vdso = file->kind == FILE_VDSO && file->distinction.is_32_bit && is_64_bit(recording) &&
                          recording->container == CONTAINER_PERF;
    const char *path = is_compat_vdso ? "[vdso32]" : file->exact_path;
    char jit_map[32];
    if (file->kind == FILE_JIT && !file->is_art_cache) { // simpleperf stores the process's JIT map
        snprintf(jit_map, sizeof jit_map, "perf-%d.map", file->distinction.pid);
        path = jit_map;
    }
    const struct path_detail *detail = perf_detail_of(perf, path);
    if (!detail)
        return false;
    if (!file->build_id.size && !(detail->has_several_ids && file->has_namesake))
        file->build_id = detail->build_id;
    file->embedded = detail->embedded;
    file->embedded_is_protobuf = detail->embedded_is_protobuf;
    if (!file->build_id.size)
        return true;
    file->has_namesake = false;
    file->distinction.inode = 0;
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format(&file->build_id, text);
    file->build_id_text = arena_text(&recording->arena, text, sizeof text);
    return file->build_id_text != NULL;
}

static bool has_exact_path(const void *object, const void *wanted) {
    return strcmp(((const struct mapped_file *)object)->exact_path, wanted) == 0;
}

// Containers, and a build during the recording, put different files at one path.
static bool mark_namesakes(struct recording *recording) {
    struct map first_by_path = {0};
    FOR_EACH (entry, &recording->mapped_files) {
        struct mapped_file *file = *entry;
        if (!file->distinction.inode || !file->executable)
            continue;
        uint64_t key = hash_text(file->exact_path);
        struct mapped_file *first = map_find(&first_by_path, &key, has_exact_path, file->exact_path);
        if (first && first->distinction.inode != file->distinction.inode)
            first->has_namesake = file->has_namesake = true;
        if (!first && !map_put(&first_by_path, key, file))
            break;
    }
    map_free(&first_by_path);
    return !failed();
}

// Recorders that could not read the kernel's addresses map it from 0, old ones from some low per-CPU symbol,
// and simpleperf's length means nothing.
static void confine_kernel(const struct recording *recording, struct region *region) {
    if (region->start == 0 || region->end == region->start || recording->container == CONTAINER_SIMPLEPERF)
        region->end = UINT64_MAX;
    const uint64_t upper_half = (uint64_t)1 << 63, anchor = region->file->distinction.anchor_address;
    if (anchor >= upper_half || (region->start == 0 && is_64_bit(recording)))
        region->start = MAX(region->start, upper_half);
    else if (region->start == 0)
        region->start = anchor;
    region->end = MAX(region->start, region->end);
    region->offset = region->start;
}

// simpleperf records no mapping for the code in a JIT map. recording_add_images makes some from the symbols.
static bool add_stored_jit_maps(struct perf_reader *perf) {
    for (size_t i = 0; i < perf->details_by_path.capacity; i++) {
        const struct path_detail *detail = (const struct path_detail *)perf->details_by_path.entries[i].value;
        if (!detail || !detail->embedded.size || !starts_with(detail->path, "perf-") ||
            !ends_with(detail->path, ".map"))
            continue;
        struct mapped_file file = {.path = detail->path, .kind = FILE_JIT, .executable = true};
        file.distinction.pid = (int32_t)strtol(detail->path + strlen("perf-"), NULL, 10);
        if (file.distinction.pid > 0 && !recording_add_file(perf->recording, file))
            return false;
    }
    return true;
}

bool perf_finish_mappings(struct perf_reader *perf) {
    FOR_EACH (change, &perf->recording->changes)
        if (change->kind == CHANGE_MAP && change->region.file && change->region.file->kind == FILE_KERNEL)
            confine_kernel(perf->recording, &change->region);
    if (!mark_namesakes(perf->recording) || !add_stored_jit_maps(perf))
        return false;
    FOR_EACH (file, &perf->recording->mapped_files)
        if (!attach_details(perf, *file))
            return false;
    return true;
}
