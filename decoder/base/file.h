// Files read with pread, never mapped, so that one that shrinks gives an error and not SIGBUS.
#pragma once

#include "decoder/base/text.h"

#include <sys/stat.h>

// An open file, and what it looked like then.
struct file {
    char *path;     // absolute; NULL for a temporary file
    int descriptor; // -1 when parked
    uint64_t size;
    struct stat identity;
};

// Some consecutive bytes of a file.
struct extent {
    struct file *file;
    uint64_t offset, size;
};

// Opens a regular file, without blocking on any other kind. When the file is merely not usable it returns
// NULL with the cause in `*why_not` and records no failure.
struct file *file_try_open(const char *path, const char **why_not);
struct file *file_open(const char *path);
// Gives up the descriptor; each read then opens the path again. For files that come in thousands.
void file_park(struct file *file);
void file_close(struct file *file);

bool file_read(const struct file *file, uint64_t offset, void *buffer, size_t size);
bool file_read_onto(const struct file *file, uint64_t offset, size_t size, byte_vector *bytes);
// Reads to the end whatever size the file claims, as /proc needs, and adds a NUL that is not counted.
bool file_read_all(const struct file *file, size_t limit, byte_vector *bytes);
// A descriptor for a library to read from, which the caller closes; -1 on failure.
int file_descriptor(const struct file *file);
// Whether the path still names the file as it was opened.
bool file_is_current(const struct file *file);

// An unnamed file in $TMPDIR, for data that must not stay in memory.
struct file *file_temporary(void);
bool file_append(struct file *file, const void *data, size_t size);
// Copies a FIFO or standard input ("-") to its end into a temporary file.
struct file *file_drain(const char *path);

const char *path_base_name(const char *path);
char *path_directory(const char *path);
// `root`/`path`, where ".." stops at the root.
char *path_under(const char *root, const char *path);
