#include "decoder/options/options.h"

#include <errno.h>
#include <sys/stat.h>

static const char *make_absolute(struct arena *arena, const char *directory, const char *path) {
    if (path[0] == '/')
        return arena_format(arena, "%s", path);
    const char *home = getenv("HOME");
    if (home && starts_with(path, "~/"))
        return arena_format(arena, "%s%s", home, path + strlen("~"));
    if (starts_with(path, "./"))
        path += strlen("./");
    return arena_format(arena, "%s/%s", directory, path);
}

// NULL if there is none.
static const char *problem_with(const char *path, enum path_kind kind) {
    struct stat status;
    if (kind == PATH_ANY)
        return NULL;
    if (stat(path, &status) != 0)
        return strerror(errno);
    if (kind == PATH_OF_FOLDER)
        return S_ISDIR(status.st_mode) ? NULL : "not a folder";
    return S_ISREG(status.st_mode) ? NULL : "not a regular file";
}

const char *option_path(struct options *options, const char *key, const char *value, enum path_kind kind) {
    const char *path = make_absolute(&options->arena, options->directory, value);
    const char *problem = path ? problem_with(path, kind) : NULL;
    if (!problem)
        return path;
    fail("%s=%s: %s", key, value, problem);
    return NULL;
}
