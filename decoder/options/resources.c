#include "decoder/options/resources.h"

#include "decoder/base/pipeline.h"
#include "decoder/options/options.h"

#include <ctype.h>
#include <sched.h>
#include <strings.h>
#include <unistd.h>

enum { MIN_MEMORY_MIB = 16, MAX_MEMORY_MIB = 1 << 24 };
#define LEAST_DEFAULT_MEMORY (512 * MIB)
// Besides its share of the budget, each thread holds a piece and the batches read ahead for it.
#define LEAST_MEMORY_PER_THREAD (24 * MIB)
#define DEFAULT_MEMORY_PER_THREAD (64 * MIB)

static bool set_threads(struct options *options, const char *key, const char *value) {
    char *end;
    long threads = strtol(value, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        return fail("%s=%s: expected a number from 1 to %d", key, value, MAX_THREADS);
    options->threads = (unsigned)threads;
    return true;
}

// A bare number is megabytes, unless it is so large that it can only be bytes. 0 for an unknown unit.
static double bytes_in(double number, const char *unit) {
    static const char prefixes[] = "kmgt";
    if (!*unit)
        return number < MAX_MEMORY_MIB ? number * MIB : number;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    if (prefix) {
        number *= (double)(KIB << 10 * (prefix - prefixes));
        unit++;
    }
    bool is_known = !*unit || strcasecmp(unit, "b") == 0 || strcasecmp(unit, "ib") == 0;
    return is_known ? number : 0;
}

static bool set_memory(struct options *options, const char *key, const char *value) {
    char *unit;
    double number = strtod(value, &unit);
    double mebibytes = bytes_in(number, unit + strspn(unit, " ")) / MIB;
    if (!(mebibytes >= MIN_MEMORY_MIB && mebibytes <= MAX_MEMORY_MIB))
        return fail("%s=%s: expected a size of at least %dMB, such as 256MB or 2GB", key, value,
                    MIN_MEMORY_MIB);
    options->memory = (size_t)(mebibytes * MIB);
    return true;
}

const struct option_definition resource_option_definitions[] = {
    {.key = "threads", .set = set_threads},
    {.key = "memory", .set = set_memory},
    {0},
};

static size_t usable_cpus(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)MIN(MAX(count, 1), MAX_THREADS);
}

// No more than a quarter of the machine's memory, unless the threads that the user asked for need it.
static size_t default_memory(const struct options *options) {
    size_t threads = options->threads ? options->threads : usable_cpus();
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t comfortable = MIN(threads * DEFAULT_MEMORY_PER_THREAD, physical / 4);
    size_t needed = MAX(options->threads * LEAST_MEMORY_PER_THREAD, LEAST_DEFAULT_MEMORY);
    return MAX(comfortable, needed);
}

void resources_settle(struct options *options) {
    if (!options->memory)
        options->memory = default_memory(options);
    size_t affordable = MAX(options->memory / LEAST_MEMORY_PER_THREAD, 1);
    size_t wanted = options->threads ? options->threads : usable_cpus();
    options->threads = (unsigned)MIN(wanted, affordable);
}
