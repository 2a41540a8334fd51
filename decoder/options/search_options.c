#include "decoder/options/options.h"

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

static bool set_inline(struct options *options, const char *key, const char *value) {
    options->search.shows_inlined = strcmp(value, "1") == 0;
    return options->search.shows_inlined || strcmp(value, "0") == 0 || fail("%s=%s: use 1 or 0", key, value);
}

const struct option_definition search_option_definitions[] = {
    {.key = "symfs", .set = add_symfs, .is_repeatable = true},
    {.key = "vmlinux", .set = set_vmlinux},
    {.key = "kallsyms", .set = set_kallsyms},
    {.key = "buildid_dir", .set = set_buildid_dir},
    {.key = "inline", .set = set_inline},
    {0},
};

void search_options_free(struct search_options *search) {
    vector_free(&search->symfs);
    vector_free(&search->proguard);
    vector_free(&search->images);
}
