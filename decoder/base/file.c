#include "decoder/base/file.h"

#include "decoder/base/cancellation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static bool same_identity(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static const char *name_of(const struct file *file) {
    return file->path ? file->path : "a temporary file";
}

static bool fail_changed(const struct file *file) {
    return fail("%s changed while it was being read; run the query again", name_of(file));
}

// A shortage is a failure: taking it for an absent file would silently drop names and code.
static const char *cause_of_errno(const char *path) {
    if (errno == ENOMEM)
        fail_memory();
    else if (errno == EMFILE || errno == ENFILE || errno == EIO)
        fail("%s: %s", path, strerror(errno));
    return strerror(errno);
}

static const char *open_regular(struct file *file, const char *path) {
    // Opening a device can itself act on it, so look first.
    if (stat(path, &file->identity) != 0)
        return cause_of_errno(path);
    if (S_ISREG(file->identity.st_mode)) {
        file->descriptor = open(path, READ_FLAGS);
        if (file->descriptor < 0 || fstat(file->descriptor, &file->identity) != 0)
            return cause_of_errno(path);
    }
    if (!S_ISREG(file->identity.st_mode))
        return "not a regular file";
    file->size = (uint64_t)file->identity.st_size;
    file->path = realpath(path, NULL);
    return file->path ? NULL : cause_of_errno(path);
}

struct file *file_try_open(const char *path, const char **why_not) {
    *why_not = "out of memory";
    struct file *file = NEW(struct file);
    if (!file)
        return NULL;
    file->descriptor = -1;
    *why_not = open_regular(file, path);
    if (!*why_not)
        return file;
    file_close(file);
    return NULL;
}

struct file *file_open(const char *path) {
    const char *why_not;
    struct file *file = file_try_open(path, &why_not);
    if (!file)
        fail("%s: %s", path, why_not);
    return file;
}

void file_park(struct file *file) {
    if (file->path && file->descriptor >= 0) {
        close(file->descriptor);
        file->descriptor = -1;
    }
}

void file_close(struct file *file) {
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
    free(file);
}

static bool check_unchanged(const struct file *file, int descriptor) {
    struct stat now;
    return !file->path || (fstat(descriptor, &now) == 0 && same_identity(&now, &file->identity)) ||
           fail_changed(file);
}

int file_descriptor(const struct file *file) {
    int descriptor =
        file->descriptor >= 0 ? fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0) : open(file->path, READ_FLAGS);
    if (descriptor < 0) {
        fail("%s: %s", name_of(file), strerror(errno));
    } else if (!check_unchanged(file, descriptor)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

// Stops early only at the end of the file; -1 on failure.
static ssize_t read_fully(const struct file *file, uint64_t offset, uint8_t *buffer, size_t size) {
    int descriptor = file->descriptor >= 0 ? file->descriptor : file_descriptor(file);
    if (descriptor < 0)
        return -1;
    size_t done = 0;
    ssize_t got = 1;
    while (done < size && got > 0) {
        got = TEMP_FAILURE_RETRY(pread(descriptor, buffer + done, size - done, (off_t)(offset + done)));
        done += got > 0 ? (size_t)got : 0;
    }
    bool ok = got < 0 ? fail("%s: %s", name_of(file), strerror(errno)) : check_unchanged(file, descriptor);
    if (descriptor != file->descriptor)
        close(descriptor);
    return ok ? (ssize_t)done : -1;
}

bool file_read(const struct file *file, uint64_t offset, void *buffer, size_t size) {
    return read_fully(file, offset, buffer, size) == (ssize_t)size || fail_changed(file);
}

bool file_read_onto(const struct file *file, uint64_t offset, size_t size, byte_vector *bytes) {
    if (!vector_reserve(bytes, size + 1) || !file_read(file, offset, bytes->items + bytes->count, size))
        return false;
    bytes->count += size;
    return true;
}

bool file_read_all(const struct file *file, size_t limit, byte_vector *bytes) {
    size_t step = MIN(file->size, limit) + 64 * KIB;
    for (ssize_t got = 1; got > 0; bytes->count += (size_t)got) {
        if (MAX(bytes->count, file->size) > limit)
            return fail("%s is larger than the limit of %zu MiB", name_of(file), limit / MIB);
        if (!vector_reserve(bytes, bytes->count ? 64 * KIB : step))
            return false;
        got = read_fully(file, bytes->count, bytes->items + bytes->count, bytes->capacity - bytes->count);
        if (got < 0)
            return false;
    }
    bytes->items[bytes->count] = 0;
    return true;
}

bool file_is_current(const struct file *file) {
    struct stat now;
    return !file->path || (stat(file->path, &now) == 0 && same_identity(&now, &file->identity));
}

// -1 on failure.
static int open_unnamed(void) {
    const char *directory = getenv("TMPDIR");
    char *name = text_format("%s/armtrace-XXXXXX", directory && *directory ? directory : "/tmp");
    if (!name)
        return -1;
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        fail("cannot create the temporary file %s (set TMPDIR): %s", name, strerror(errno));
    else
        unlink(name);
    free(name);
    return descriptor;
}

struct file *file_temporary(void) {
    struct file *file = NEW(struct file);
    if (!file)
        return NULL;
    file->descriptor = open_unnamed();
    if (file->descriptor >= 0)
        return file;
    free(file);
    return NULL;
}

bool file_append(struct file *file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(file->descriptor, (const char *)data + done, size - done, (off_t)file->size));
        if (put < 0)
            return fail("cannot write %s: %s", name_of(file), strerror(errno));
        done += (size_t)put;
        file->size += (size_t)put;
    }
    return true;
}

// Polls, so that waiting for a slow writer can be interrupted.
static bool copy_to_end(int source, const char *path, struct file *copy) {
    uint8_t buffer[16 * KIB];
    while (keep_going()) {
        if (poll(&(struct pollfd){.fd = source, .events = POLLIN}, 1, 20) <= 0)
            continue;
        ssize_t got = read(source, buffer, sizeof buffer);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return fail("%s: %s", path, strerror(errno));
        if (got > 0 && !file_append(copy, buffer, (size_t)got))
            return false;
    }
    return false;
}

struct file *file_drain(const char *path) {
    int source = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, READ_FLAGS);
    if (source < 0) {
        fail("%s: %s", path, strerror(errno));
        return NULL;
    }
    struct file *copy = file_temporary();
    bool ok = copy && copy_to_end(source, path, copy);
    close(source);
    if (ok)
        return copy;
    file_close(copy);
    return NULL;
}

const char *path_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_directory(const char *path) {
    int length = (int)(path_base_name(path) - path);
    return length ? text_format("%.*s", MAX(length - 1, 1), path) : text_copy(".");
}

char *path_under(const char *root, const char *path) {
    size_t floor = strlen(root), length = floor;
    char *joined = allocate(floor + strlen(path) + 2, 1);
    if (!joined)
        return NULL;
    memcpy(joined, root, floor + 1);
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        size_t part = strcspn(path, "/");
        if (part == 2 && starts_with(path, "..")) {
            while (length > floor && joined[--length] != '/')
                continue;
        } else if (part != 1 || *path != '.') {
            joined[length++] = '/';
            memcpy(joined + length, path, part);
            length += part;
        }
        path += part;
    }
    joined[length] = 0;
    return joined;
}
