// The list of formats, and the steps of an export.
#include "ext/export/bundle.h"
#include "ext/export/export_options.h"
#include "ext/page/page.h"

enum { TAKES_ALL_FILTERS = TAKES_FILTERS | TAKES_LISTS };

static const struct format formats[] = {
    {.name = "llvm", .write = write_llvm, .takes = TAKES_ALL_FILTERS, .opens_its_outputs = true},
    {.name = "autofdo", .write = write_autofdo, .takes = TAKES_ALL_FILTERS, .opens_its_outputs = true},
    {.name = "bolt", .write = write_bolt, .takes = TAKES_ALL_FILTERS, .opens_its_outputs = true},
    {.name = "lcov", .write = write_lcov, .takes = TAKES_FILTERS | TAKES_PARTIAL, .only_source = "etm"},
    {.name = "folded", .write = write_folded, .takes = TAKES_ALL_FILTERS | TAKES_BY_THREAD},
    {.name = "pprof", .write = write_pprof, .takes = TAKES_ALL_FILTERS | TAKES_BY_THREAD},
    {.name = "chrome", .write = write_chrome, .takes = TAKES_FILTERS},
    {.name = "html", .write = write_html, .takes = TAKES_FILTERS},
    {.name = "bundle", .write = write_bundle, .opens_its_outputs = true},
};

static const struct format *format_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    byte_vector known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        bytes_format(&known, "%s%s", i ? ", " : "", formats[i].name);
    if (!failed())
        fail("unknown format '%s'; expected one of %s", name, (char *)known.items);
    vector_free(&known);
    return NULL;
}

bool export_run(struct exporter *exporter, const char *format_name, const char *const *assignments,
                size_t count) {
    const struct format *format = format_named(format_name);
    if (!format || !export_read_options(exporter, format, assignments, count))
        return false;
    if (exporter->output && !exporter->host->check_unlocked(exporter->host))
        return false;
    if (format->opens_its_outputs)
        return format->write(exporter);
    return export_open(exporter, exporter->output) && export_close(exporter, format->write(exporter));
}

void exporter_free(struct exporter *exporter) {
    vector_free(&exporter->text);
    vector_free(&exporter->binary_names);
    trace_part_free(&exporter->part);
    if (exporter->part.trace)
        trace_release(exporter->part.trace);
}
