#include "decoder/base/options.h"

#include "decoder/base/pipeline.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MAX_THREADS = 16, MIN_MEMORY_MIB = 16, MAX_MEMORY_MIB = 1 << 24 };

enum { NAME, SYMFS, VMLINUX, KALLSYMS, BUILDID_DIR, THREADS, MEMORY, INDEX, DECODER, FORMAT, MIDR };
static const char *const keys[] = {"name",   "symfs", "vmlinux", "kallsyms", "buildid_dir", "threads",
                                   "memory", "index", "decoder", "format",   "midr",        NULL};

void options_init(struct options *options) {
    cpu_set_t allowed;
    int cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : DEFAULT_MAX_THREADS;
    *options = (struct options){.threads = (unsigned)MIN(cpus, DEFAULT_MAX_THREADS), .memory = 512 * MIB};
}

void options_free(struct options *options) {
    vector_free(&options->symfs);
    arena_free(&options->arena);
}

int option_key(const char *assignment, const char *const *known, const char **value) {
    const char *key = assignment + strspn(assignment, " ");
    size_t length = strcspn(key, " =");
    const char *equals = key + length + strspn(key + length, " ");
    char listed[256] = "";
    for (int i = 0; known[i]; i++) {
        if (*equals == '=' && strlen(known[i]) == length && strncasecmp(key, known[i], length) == 0) {
            *value = equals + 1 + strspn(equals + 1, " ");
            return **value || fail("the option %s needs a value", known[i]) ? i : -1;
        }
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%s", i ? ", " : "", known[i]);
    }
    fail("unknown option '%s'; options are key=value, with the keys %s", assignment, listed);
    return -1;
}

// Absolute, because files are opened lazily and the host may change directory meanwhile.
static bool set_path(struct options *options, const char **path, const char *value) {
    char directory[4096];
    const char *home = getenv("HOME");
    if (value[0] == '/')
        *path = arena_format(&options->arena, "%s", value);
    else if (starts_with(value, "~/") && home)
        *path = arena_format(&options->arena, "%s%s", home, value + 1);
    else if (getcwd(directory, sizeof directory))
        *path = arena_format(&options->arena, "%s/%s", directory, value + (starts_with(value, "./") ? 2 : 0));
    else
        return fail("%s: %s", value, strerror(errno));
    return *path != NULL;
}

static bool set_existing(struct options *options, const char **path, const char *value, int key) {
    struct stat status;
    if (!set_path(options, path, value))
        return false;
    if (stat(*path, &status) != 0)
        return fail("%s=%s: %s", keys[key], value, strerror(errno));
    bool wants_folder = key == SYMFS || key == BUILDID_DIR;
    return (wants_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)) ||
           fail("%s=%s: not a %s", keys[key], value, wants_folder ? "folder" : "regular file");
}

static bool set_threads(struct options *options, const char *value) {
    char *end;
    long threads = strtol(value, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        return fail("threads=%s: expected a number from 1 to %d", value, MAX_THREADS);
    options->threads = (unsigned)threads;
    return true;
}

// A bare number is megabytes, unless it is so large that it can only be bytes.
static bool set_memory(struct options *options, const char *value) {
    char *unit;
    double mebibytes = strtod(value, &unit);
    unit += strspn(unit, " ");
    const char *prefixes = "kKmMgGtT", *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix)
        mebibytes *= (double)(1ULL << (prefix - prefixes) / 2 * 10) / 1024;
    else if (*unit || mebibytes >= MAX_MEMORY_MIB)
        mebibytes /= MIB;
    unit += prefix != NULL;
    if ((*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0) ||
        !(mebibytes >= MIN_MEMORY_MIB && mebibytes <= MAX_MEMORY_MIB))
        return fail("memory=%s: expected a size of at least %dMB, such as 256MB or 2GB", value,
                    MIN_MEMORY_MIB);
    options->memory = (size_t)(mebibytes * MIB);
    return true;
}

static bool set_choice(bool *chosen, const char *value, const char *choice, int key) {
    *chosen = strcasecmp(value, choice) == 0;
    return *chosen || strcasecmp(value, "auto") == 0 ||
           fail("%s=%s: expected %s or auto", keys[key], value, choice);
}

static bool set_midr(struct options *options, const char *value) {
    char *end;
    options->midr = strtoull(value, &end, 16);
    if (options->midr > UINT32_MAX && !*end) // ten digits: printed in decimal, as the cpu table does
        options->midr = strtoull(value, &end, 10);
    return (!*end && options->midr && options->midr <= UINT32_MAX) ||
           fail("midr=%s: expected the core's MIDR_EL1, such as 0x410fd0c0", value);
}

bool options_set(struct options *options, const char *assignment) {
    const char *value = NULL, *folder = NULL;
    int key = option_key(assignment, keys, &value);
    switch (key) {
    case NAME: return (options->name = arena_format(&options->arena, "%s", value)) != NULL;
    case SYMFS: return set_existing(options, &folder, value, key) && vector_push(&options->symfs, folder);
    case VMLINUX: return set_existing(options, &options->vmlinux, value, key);
    case KALLSYMS: return set_existing(options, &options->kallsyms, value, key);
    case BUILDID_DIR: return set_existing(options, &options->buildid_dir, value, key);
    case THREADS: return set_threads(options, value);
    case MEMORY: return set_memory(options, value);
    case INDEX: return set_path(options, &options->index, value);
    case DECODER: return set_choice(&options->force_opencsd, value, "opencsd", key);
    case FORMAT: return set_choice(&options->raw_spe, value, "spe", key);
    case MIDR: return set_midr(options, value);
    default: return false;
    }
}
