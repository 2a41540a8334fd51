// A line is a key, a space, an address or "-", a space, and the name that the file had.
#include "decoder/symbols/bundled_options.h"

#include "decoder/base/printable.h"
#include "decoder/symbols/text_lines.h"

#include <inttypes.h>
#include <stdio.h>

// The state of writing a listing.
struct lister {
    given_file_visitor *visit;
    void *context;
    byte_vector *listing;
    size_t count;
};

static bool list_option(struct lister *lister, const char *key, struct image_option given) {
    if (!given.path || failed())
        return !failed();
    char name[64], address[24] = "-";
    snprintf(name, sizeof name, BUNDLE_FOLDER "/given-%zu", ++lister->count);
    if (given.has_address)
        snprintf(address, sizeof address, "%" PRIx64, given.address);
    size_t start = lister->listing->count;
    if (!bytes_format(lister->listing, "%s %s %s", key, address, given.name ? given.name : given.path))
        return false;
    make_printable((char *)lister->listing->items + start);
    return bytes_format(lister->listing, "\n") && lister->visit(lister->context, name, given.path);
}

bool list_bundled_options(const struct recording *recording, const struct search_options *search,
                          given_file_visitor *visit, void *context, byte_vector *listing) {
    struct lister lister = {.visit = visit, .context = context, .listing = listing};
    FOR_EACH (image, &search->images)
        list_option(&lister, "image", *image);
    FOR_EACH (path, &search->proguard)
        list_option(&lister, "proguard", (struct image_option){.path = *path});
    if (!recording->has_processes) {
        list_option(&lister, "vmlinux", (struct image_option){.path = search->vmlinux});
        list_option(&lister, "kallsyms", (struct image_option){.path = search->kallsyms});
    }
    return !failed();
}

// What the user gives wins.
static bool read_option(struct options *options, char *line, const char *path) {
    struct search_options *search = &options->search;
    const char *key = strsep(&line, " "), *address = strsep(&line, " ");
    if (!path || !line)
        return !failed();
    if (strcmp(key, "proguard") == 0)
        return vector_push(&search->proguard, path);
    if (strcmp(key, "vmlinux") == 0 && !search->vmlinux)
        search->vmlinux = path;
    if (strcmp(key, "kallsyms") == 0 && !search->kallsyms)
        search->kallsyms = path;
    if (strcmp(key, "image") != 0)
        return true;
    struct image_option image = {.path = path,
                                 .name = arena_text(&options->arena, line, SIZE_MAX),
                                 .has_address = *address != '-',
                                 .address = strtoull(address, NULL, 16)};
    return image.name && vector_push(&search->images, image);
}

bool read_bundled_options(const struct recording *recording, struct options *options) {
    const char *why_not;
    char *path = options->search.has_bundled ? NULL : path_under(recording->directory, BUNDLED_OPTIONS);
    struct file *file = path ? file_try_open(path, &why_not) : NULL;
    byte_vector text = {0};
    if (file && file_read_all(file, MIB, &text)) {
        options->search.has_bundled = true;
        size_t number = 0;
        for (char *rest = (char *)text.items, *line; !failed() && (line = take_line(&rest));)
            read_option(options, line,
                        arena_format(&options->arena, "%s/" BUNDLE_FOLDER "/given-%zu", recording->directory,
                                     ++number));
    }
    vector_free(&text);
    file_close(file);
    free(path);
    return !failed();
}
