// Chooses the binaries that get a profile.
#include "decoder/symbols/elf_file.h"
#include "ext/export/profile.h"
#include "ext/tables/all_tables.h"

static bool is_copy_of(const struct binary *binary, const struct binary *chosen) {
    const struct build_id *id = &binary->file->build_id, *chosen_id = &chosen->file->build_id;
    return binary == chosen || (id->size && chosen_id->size && build_ids_match(id, chosen_id));
}

// A memory dump needs no ELF file: its addresses are its own.
static bool is_found(const struct binary *binary) {
    return binary->image.file || binary->file->kind == FILE_DUMP;
}

static bool choose(struct profiles *profiles, struct binary *named, bool is_optional) {
    if (!named || !binary_locate(named))
        return false;
    struct binary *binary = named->named_by;
    if (map_number(&profiles->number_by_binary, (uintptr_t)binary) || !binary_locate(binary))
        return !failed();
    if (!is_found(binary))
        return is_optional ||
               fail("a profile needs the file %s, which was not found; open the trace with symfs=",
                    binary->file->path);
    if (!vector_push(
            &profiles->list,
            (struct profile){.binary = binary, .elf = &binary->image.summary, .is_optional = is_optional}))
        return false;
    FOR_EACH (other, &profiles->part->trace->binaries.list)
        if (is_copy_of(*other, binary) &&
            !map_put_number(&profiles->number_by_binary, (uintptr_t)*other, profiles->list.count))
            return false;
    return true;
}

static bool choose_matching(struct profiles *profiles, const char *pattern) {
    FOR_EACH (binary, &profiles->part->trace->binaries.list)
        if ((*binary)->file->executable && file_is_called((*binary)->file, pattern) &&
            !choose(profiles, *binary, true))
            return false;
    return true;
}

static bool choose_named(struct profiles *profiles, const char *name) {
    struct binary *binary = trace_binary(profiles->part->trace, name);
    if (binary || failed())
        return choose(profiles, binary, false);
    return choose_matching(profiles, name);
}

// The binaries that ran: how many, and their paths as a list.
struct survey {
    size_t count;
    byte_vector paths;
};

static bool list_binary(void *context, const struct cell *cells) {
    struct survey *survey = context;
    return !cells[0].present ||
           bytes_format(&survey->paths, "%s%s", survey->count++ ? ", " : "", cell_text(cells[0]));
}

static bool choose_only_one(struct profiles *profiles) {
    const struct trace_part *part = profiles->part;
    struct survey survey = {0};
    struct request binaries;
    if (request_part(&binaries, part, summary_of(part->source)) &&
        select_each(&binaries, (const char *[]){"binary", NULL}, list_binary, &survey)) {
        if (survey.count == 0)
            fail("there is nothing to export: no binary ran in that part of %s", part->trace->path);
        else if (survey.count > 1)
            fail("a profile describes one binary; choose it with binary=, or all with binary=*, from %s",
                 (char *)survey.paths.items);
        else
            choose_named(profiles, (char *)survey.paths.items);
    }
    vector_free(&survey.paths);
    return !failed();
}

bool profiles_choose(struct profiles *profiles, const struct exporter *exporter) {
    FOR_EACH (name, &exporter->binary_names)
        if (!choose_named(profiles, *name))
            return false;
    return exporter->binary_names.count || choose_only_one(profiles);
}
