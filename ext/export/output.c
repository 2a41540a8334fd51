// Where an export's text goes: into a file as it is made, or into memory.
#include "decoder/base/replace.h"
#include "ext/export/export.h"

#include <sys/stat.h>

enum { WRITE_SIZE = 256 * KIB };

static bool write_out(struct exporter *exporter) {
    size_t size = exporter->text.count;
    exporter->text.count = 0;
    exporter->written += (int64_t)size;
    return size == 0 || replacement_write(exporter->file, exporter->text.items, size);
}

bool export_flush(struct exporter *exporter) {
    if (exporter->file)
        return exporter->text.count < WRITE_SIZE || write_out(exporter);
    return exporter->text.count <= exporter->host->longest_value ||
           fail("this export is too long for an SQLite value; pass output=FILE");
}

bool export_print(struct exporter *exporter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool is_good = bytes_format_list(&exporter->text, format, arguments);
    va_end(arguments);
    return is_good && export_flush(exporter);
}

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool check_not_a_recording(const struct trace *trace, const char *path) {
    struct stat output;
    if (stat(path, &output) != 0)
        return true;
    FOR_EACH (input, &trace->inputs)
        if (is_same_file(&output, (*input)->recording->path))
            return fail("output=%s would replace the recording", path);
    return true;
}

bool export_open(struct exporter *exporter, const char *path) {
    if (!path)
        return true;
    if (check_not_a_recording(exporter->part.trace, path))
        exporter->file = replacement_start(path);
    return exporter->file;
}

bool export_close(struct exporter *exporter, bool is_good) {
    if (!exporter->file)
        return is_good;
    is_good = replacement_finish(exporter->file, is_good && write_out(exporter));
    exporter->file = NULL;
    return is_good;
}
