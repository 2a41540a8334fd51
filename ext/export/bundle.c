#include "ext/export/bundle.h"

#include "decoder/resolve/bundle.h"

bool write_bundle(struct exporter *exporter) {
    if (!exporter->output)
        return fail("the bundle export needs a folder to write: armtrace_export('bundle', 'output=DIR')");
    return exporter->host->check_unlocked(exporter->host) &&
           bundle_write(exporter->part.trace, exporter->output, &exporter->written);
}
