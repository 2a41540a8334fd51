#include "decoder/trace/trace_path.h"

#include "decoder/base/file.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

// The folder in which a bundle keeps what its recordings need.
static const char bundled_files[] = "armtrace-files";

// What to put before the pattern to make it mean now what it meant when it was given.
static const char *prefix_of(struct trace_path *path) {
    char current[PATH_MAX];
    bool is_relative =
        path->pattern[0] != '/' && !starts_with(path->pattern, "~/") && strcmp(path->pattern, "-") != 0;
    if (!is_relative || !*path->directory ||
        (getcwd(current, sizeof current) && strcmp(current, path->directory) == 0))
        return "";
    return arena_format(&path->arena, "%s/", path->directory);
}

static bool add_match(struct trace_path *path, const char *to_open, size_t prefix_length) {
    struct path_match match = {.to_open = arena_text(&path->arena, to_open, SIZE_MAX)};
    if (!match.to_open)
        return false;
    match.shown = match.to_open + prefix_length;
    struct stat status;
    if (stat(to_open, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        match.device = status.st_dev;
        match.inode = status.st_ino;
    }
    return vector_push(&path->list, match);
}

static int compare_matches(const void *left, const void *right) {
    return strcmp(((const struct path_match *)left)->to_open, ((const struct path_match *)right)->to_open);
}

// The pattern is `literal` followed by `wildcards`. Matches are shown without their first `prefix_length`
// bytes.
static bool add_glob_matches(struct trace_path *path, const char *literal, const char *wildcards,
                             size_t prefix_length) {
    byte_vector pattern = {0};
    for (const char *at = literal; *at; at++)
        bytes_format(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    glob_t matches = {0};
    if (bytes_format(&pattern, "%s", wildcards) &&
        glob((char *)pattern.items, GLOB_NOSORT | GLOB_TILDE, NULL, &matches) == GLOB_NOSPACE)
        fail_memory();
    for (size_t i = 0; i < matches.gl_pathc && !failed(); i++)
        if (strcmp(path_base_name(matches.gl_pathv[i]), bundled_files) != 0)
            add_match(path, matches.gl_pathv[i], prefix_length);
    globfree(&matches);
    vector_free(&pattern);
    vector_sort(&path->list, compare_matches);
    return !failed();
}

static bool is_bundle(struct trace_path *path, const char *folder) {
    const char *files = arena_format(&path->arena, "%s/%s", folder, bundled_files);
    return files && access(files, F_OK) == 0;
}

// What users put beside a bundle's only recording is not another one.
static bool add_bundled(struct trace_path *path, const char *folder, size_t prefix_length) {
    const char *separator = ends_with(folder, "/") ? "" : "/";
    const char *only = arena_format(&path->arena, "%s%sperf.data", folder, separator);
    if (!only)
        return false;
    path->is_glob = access(only, F_OK) != 0;
    return path->is_glob ? add_glob_matches(path, folder, *separator ? "/*" : "*", prefix_length)
                         : add_match(path, only, prefix_length);
}

static bool list_matches(struct trace_path *path) {
    const char *prefix = prefix_of(path);
    const char *literal = prefix ? arena_format(&path->arena, "%s%s", prefix, path->pattern) : NULL;
    if (!literal)
        return false;
    if (is_bundle(path, literal))
        return add_bundled(path, literal, strlen(prefix));
    bool may_be_glob = strpbrk(path->pattern, "*?[") || starts_with(path->pattern, "~/");
    path->is_glob = may_be_glob && access(literal, F_OK) != 0;
    return path->is_glob ? add_glob_matches(path, prefix, path->pattern, strlen(prefix))
                         : add_match(path, literal, strlen(prefix));
}

bool trace_path_match(struct trace_path *path, const char *pattern, const char *directory) {
    path->pattern = arena_text(&path->arena, pattern, SIZE_MAX);
    path->directory = arena_text(&path->arena, directory, SIZE_MAX);
    if (!path->pattern || !path->directory || !list_matches(path))
        return false;
    return path->list.count || fail("no file matches %s", pattern);
}

static bool is_same_file(const struct path_match *before, const struct path_match *now) {
    return before->inode == 0 || (before->inode == now->inode && before->device == now->device);
}

bool trace_path_is_current(const struct trace_path *path) {
    struct trace_path now = {.pattern = path->pattern, .directory = path->directory};
    bool is_current = list_matches(&now) && now.list.count == path->list.count;
    for (size_t i = 0; is_current && i < now.list.count; i++)
        is_current = is_same_file(&path->list.items[i], &now.list.items[i]);
    trace_path_free(&now);
    return is_current;
}

void trace_path_free(struct trace_path *path) {
    vector_free(&path->list);
    arena_free(&path->arena);
}
