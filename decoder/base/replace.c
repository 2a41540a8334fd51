#include "decoder/base/replace.h"

#include "decoder/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

// A draft beside the target, which takes its name at the end.
struct replacement {
    struct file draft;
    char *target;
};

static bool create_draft(struct replacement *replacement, const char *path) {
    static atomic_uint serial;
    struct stat existing;
    char resolved[PATH_MAX];
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode))
        return fail("cannot write %s: not a regular file", path);
    if (exists && access(path, W_OK) != 0)
        return fail("cannot write %s: %s", path, strerror(errno));
    replacement->target = text_copy(exists && realpath(path, resolved) ? resolved : path);
    if (replacement->target)
        replacement->draft.path = text_format("%s.%d-%u.tmp", replacement->target, getpid(), serial++);
    if (!replacement->draft.path)
        return false;
    replacement->draft.descriptor = open(replacement->draft.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                         exists ? existing.st_mode & 0777 : 0666);
    return replacement->draft.descriptor >= 0 || fail("cannot write %s: %s", path, strerror(errno));
}

struct replacement *replacement_start(const char *path) {
    struct replacement *replacement = NEW(struct replacement);
    if (!replacement)
        return NULL;
    replacement->draft.descriptor = -1;
    if (create_draft(replacement, path))
        return replacement;
    replacement_finish(replacement, false);
    return NULL;
}

bool replacement_write(struct replacement *replacement, const void *data, size_t size) {
    return file_append(&replacement->draft, data, size);
}

bool replacement_finish(struct replacement *replacement, bool keep) {
    if (replacement->draft.descriptor >= 0) {
        bool closed = close(replacement->draft.descriptor) == 0;
        if (keep && (!closed || rename(replacement->draft.path, replacement->target) != 0))
            keep = fail("cannot write %s: %s", replacement->target, strerror(errno));
        if (!keep)
            unlink(replacement->draft.path);
    }
    free(replacement->draft.path);
    free(replacement->target);
    free(replacement);
    return keep;
}
