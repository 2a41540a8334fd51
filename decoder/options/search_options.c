#include "decoder/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

static bool add_symfs(struct options *options, const char *key, const char *value) {
    const char *folder = option_path(options, key, value, PATH_OF_FOLDER);
    return folder && vector_push(&options->search.symfs, folder);
}

static bool set_vmlinux(struct options *options, const char *key, const char *value) {
    options->search.vmlinux = option_path(options, key, value, PATH_OF_FILE);
    return options->search.vmlinux != NULL;
}

static bool set_kallsyms(struct options *options, const char *key, const char *value) {
    options->search.kallsyms = option_path(options, key, value, PATH_OF_FILE);
    return options->search.kallsyms != NULL;
}

static bool set_buildid_dir(struct options *options, const char *key, const char *value) {
    options->search.buildid_dir = option_path(options, key, value, PATH_OF_FOLDER);
    return options->search.buildid_dir != NULL;
}

static bool add_proguard(struct options *options, const char *key, const char *value) {
    const char *path = option_path(options, key, value, PATH_OF_FILE);
    return path && vector_push(&options->search.proguard, path);
}

static bool read_address(const char *text, uint64_t *address) {
    char *end;
    errno = 0;
    *address = strtoull(text, &end, starts_with(text, "0x") || starts_with(text, "0X") ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

// FILE or FILE@ADDRESS. An '@' that no number follows is part of the name.
static bool add_image(struct options *options, const char *key, const char *value) {
    struct image_option image = {0};
    const char *at = strrchr(value, '@');
    image.has_address = at && read_address(at + 1, &image.address);
    if (at && !image.has_address && !strchr(at, '/') && access(value, F_OK) != 0)
        return fail("%s=%s: no such file, and what follows the '@' is no address such as 0x8000000", key,
                    value);
    const char *name =
        arena_text(&options->arena, value, image.has_address ? (size_t)(at - value) : SIZE_MAX);
    image.path = name ? option_path(options, key, name, PATH_OF_FILE) : NULL;
    image.name = image.path;
    return image.path && vector_push(&options->search.images, image);
}

static bool set_inline(struct options *options, const char *key, const char *value) {
    options->search.shows_inlined = strcmp(value, "1") == 0;
    return options->search.shows_inlined || strcmp(value, "0") == 0 || fail("%s=%s: use 1 or 0", key, value);
}

const struct option_definition search_option_definitions[] = {
    {.key = "symfs", .set = add_symfs, .is_repeatable = true},
    {.key = "vmlinux", .set = set_vmlinux},
    {.key = "kallsyms", .set = set_kallsyms},
    {.key = "buildid_dir", .set = set_buildid_dir},
    {.key = "image", .set = add_image, .is_repeatable = true},
    {.key = "proguard", .set = add_proguard, .is_repeatable = true},
    {.key = "inline", .set = set_inline},
    {0},
};

void search_options_free(struct search_options *search) {
    vector_free(&search->symfs);
    vector_free(&search->proguard);
    vector_free(&search->images);
}
