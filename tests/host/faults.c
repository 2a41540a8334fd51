// Fails each allocation, read or thread start in turn, in the extension and in the libraries under it.
#include "tests/host/host.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// These run before a sanitizer has started.
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define INTERPOSED EARLY __attribute__((visibility("default")))
// A sanitizer's own version, when there is one.
#define SANITIZED(name)                                                                                      \
    extern __typeof__(name) sanitized_##name __asm__("__interceptor_" #name) __attribute__((weak))
#define ALLOCATOR(name)                                                                                      \
    SANITIZED(name);                                                                                         \
    extern __typeof__(name) libc_##name __asm__("__libc_" #name)
#define NEXT(name) (sanitized_##name ? sanitized_##name : libc_##name)

ALLOCATOR(malloc);
ALLOCATOR(calloc);
ALLOCATOR(realloc);
ALLOCATOR(free);
SANITIZED(pthread_create);

enum fault { ALLOCATION, READ, THREAD_START, FAULT_COUNT };
static const int causes[] = {[ALLOCATION] = ENOMEM, [READ] = EIO, [THREAD_START] = EAGAIN};
// The call that takes one from 1 to 0 fails.
static long countdowns[FAULT_COUNT];

EARLY static bool is_due(enum fault fault) {
    if (__sync_fetch_and_sub(&countdowns[fault], 1) != 1)
        return false;
    errno = causes[fault];
    return true;
}

// libdw and the dynamic loader end the process when they get no memory, so armtrace first allocates and frees
// some headroom. As in a real heap, they cannot fail while that lasts; without it they can.
// Under a sanitizer libc never fails, since the sanitizer's runtime depends on it.
enum { LIBDW, LOADER, LIBC, LIBRARY_COUNT };
static struct {
    const char *name;
    uintptr_t start, size;
} libraries[] = {[LIBDW].name = "/libdw", [LOADER].name = "/ld-linux", [LIBC].name = "/libc.so"};
static _Thread_local struct {
    void *latest;
    size_t latest_size, headroom;
} heap;

static int locate_libraries(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int which = 0; which < LIBRARY_COUNT; which++)
        for (int i = 0; strstr(library->dlpi_name, libraries[which].name) && i < library->dlpi_phnum; i++)
            if (library->dlpi_phdr[i].p_flags & PF_X) {
                libraries[which].start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
                libraries[which].size = library->dlpi_phdr[i].p_memsz;
            }
    return 0;
}

EARLY static bool is_in(int library, const void *caller) {
    return (uintptr_t)caller - libraries[library].start < libraries[library].size;
}

EARLY static bool is_refused(const void *caller, size_t size) {
    bool fits = size <= heap.headroom;
    heap.headroom = fits ? heap.headroom - size : 0;
    heap.latest = NULL;
    if ((fits && (is_in(LIBDW, caller) || is_in(LOADER, caller))) ||
        (sanitized_malloc && is_in(LIBC, caller)))
        return false;
    return is_due(ALLOCATION);
}

INTERPOSED void *malloc(size_t size) {
    heap.latest_size = size;
    return heap.latest = is_refused(__builtin_return_address(0), size) ? NULL : NEXT(malloc)(size);
}

INTERPOSED void *calloc(size_t count, size_t size) {
    return is_refused(__builtin_return_address(0), count * size) ? NULL : NEXT(calloc)(count, size);
}

INTERPOSED void *realloc(void *block, size_t size) {
    return is_refused(__builtin_return_address(0), size) ? NULL : NEXT(realloc)(block, size);
}

INTERPOSED void free(void *block) {
    if (block && block == heap.latest && heap.latest_size > heap.headroom)
        heap.headroom = heap.latest_size;
    NEXT(free)(block);
}

INTERPOSED ssize_t pread(int descriptor, void *buffer, size_t size, off_t offset) {
    return is_due(READ) ? -1 : syscall(SYS_pread64, descriptor, buffer, size, offset);
}

INTERPOSED ssize_t pread64(int descriptor, void *buffer, size_t size, off_t offset) {
    return pread(descriptor, buffer, size, offset);
}

INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                              void *argument) {
    __typeof__(pthread_create) *next = sanitized_pthread_create
                                           ? sanitized_pthread_create
                                           : (__typeof__(next))dlsym(RTLD_NEXT, "pthread_create");
    return is_due(THREAD_START) ? EAGAIN : next(thread, attributes, start, argument);
}

static int count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder, "no /proc");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

// Runs the statement with the fault pending, and again if that gave an error. Counts the errors.
static struct outcome run_despite(sqlite3 *connection, const char *sql, enum fault fault, long *pending,
                                  long *errors) {
    __atomic_store_n(&countdowns[fault], *pending, __ATOMIC_SEQ_CST);
    struct outcome outcome = run_sql(connection, sql);
    long before = *pending;
    *pending = __atomic_exchange_n(&countdowns[fault], 0, __ATOMIC_SEQ_CST);
    if (outcome.status == SQLITE_DONE)
        return outcome;
    REQUIRE(before > 0 && *pending <= 0, "an error without a fault: %s", sqlite3_errmsg(connection));
    ++*errors;
    return run_sql(connection, sql);
}

static void fail_in_turn(const struct job *job, struct outcome expected, enum fault fault) {
    int descriptors = count_descriptors();
    long errors = 0;
    for (long turn = 1, pending = 0; pending <= 0; turn++) {
        printf("turn %ld\n", pending = turn);
        fflush(stdout);
        sqlite3 *connection = connect_bare(job);
        REQUIRE(run_despite(connection, job->opening, fault, &pending, &errors).status == SQLITE_DONE, "%s",
                sqlite3_errmsg(connection));
        require_rows(connection, run_despite(connection, job->query, fault, &pending, &errors), expected);
        require_rows(connection, run_sql(connection, job->query), expected);
        disconnect(connection);
        REQUIRE(count_descriptors() == descriptors, "a file was left open");
    }
    REQUIRE(errors > 0, "no fault was reported");
}

void fail_allocations(const struct job *job, struct outcome expected) {
    dl_iterate_phdr(locate_libraries, NULL);
    fail_in_turn(job, expected, ALLOCATION);
}

void fail_reads(const struct job *job, struct outcome expected) {
    fail_in_turn(job, expected, READ);
}

void fail_thread_starts(const struct job *job, struct outcome expected) {
    fail_in_turn(job, expected, THREAD_START);
}
