// The text that llvm-profgen, AutoFDO and BOLT read. Each counts addresses from a different base.
#include "decoder/base/file.h"
#include "ext/export/profile.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { LLVM_PAGE_SIZE = 4096, LLVM_OUTSIDE = 1, AUTOFDO_BUILD_ID_DIGITS = 40 };

typedef uint64_t address_form(const struct elf_summary *elf, uint64_t address);

static uint64_t llvm_address(const struct elf_summary *elf, uint64_t address) {
    FOR_EACH (segment, &elf->segments)
        if (segment->executable)
            return (address == OUTSIDE ? LLVM_OUTSIDE : address) -
                   segment->address / LLVM_PAGE_SIZE * LLVM_PAGE_SIZE;
    return address;
}

static uint64_t autofdo_address(const struct elf_summary *elf, uint64_t address) {
    if (address != OUTSIDE && elf->segments.count == 0)
        return address;
    const struct segment *segment = segment_with_address(elf, address);
    return segment ? address - segment->address + segment->offset : 0;
}

static uint64_t bolt_address(uint64_t address) {
    return address == OUTSIDE ? 0 : address;
}

static bool has_part(const struct profile *profile, enum profile_part part) {
    FOR_EACH (entry, &profile->entries)
        if ((*entry)->part == part)
            return true;
    return false;
}

// A count of lines, and then the entries of one part.
struct section {
    enum profile_part part;
    const char *separator; // NULL for one address a line
    bool only_from_inside;
};

static bool belongs(const struct profile_entry *entry, struct section section) {
    return entry->part == section.part && !(section.only_from_inside && entry->from == OUTSIDE);
}

static bool print_entry(struct exporter *exporter, uint64_t from, const char *separator, uint64_t to,
                        uint64_t count) {
    if (!separator)
        return export_print(exporter, "%" PRIx64 ":%" PRIu64 "\n", from, count);
    return export_print(exporter, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", from, separator, to, count);
}

static bool print_section(struct exporter *exporter, const struct profile *profile, address_form *form,
                          struct section section) {
    size_t lines = 0;
    FOR_EACH (entry, &profile->entries)
        lines += belongs(*entry, section);
    if (!export_print(exporter, "%zu\n", lines))
        return false;
    FOR_EACH (each, &profile->entries) {
        const struct profile_entry *entry = *each;
        if (belongs(entry, section) &&
            !print_entry(exporter, form(profile->elf, entry->from), section.separator,
                         form(profile->elf, entry->to), entry->count))
            return false;
    }
    return true;
}

// The format has no place for sampled addresses, so without ranges they go as ranges of one instruction.
static bool print_llvm(struct exporter *exporter, const struct profile *profile) {
    struct section ranges = {.part = has_part(profile, PART_RANGE) ? PART_RANGE : PART_ADDRESS,
                             .separator = "-"};
    struct section branches = {.part = PART_BRANCH, .separator = "->"};
    return print_section(exporter, profile, llvm_address, ranges) &&
           print_section(exporter, profile, llvm_address, branches);
}

// The closing comments are those by which Android's tools tell profiles apart.
static bool print_autofdo(struct exporter *exporter, const struct profile *profile) {
    static const struct section sections[] = {
        {.part = PART_RANGE, .separator = "-"},
        {.part = PART_ADDRESS},
        {.part = PART_BRANCH, .separator = "->", .only_from_inside = true}};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (!print_section(exporter, profile, autofdo_address, sections[i]))
            return false;
    const struct mapped_file *file = profile->binary->file;
    const char *id = file->build_id_text ? file->build_id_text : "";
    int padding = MAX(AUTOFDO_BUILD_ID_DIGITS - (int)strlen(id), 0);
    return export_print(exporter, "// build_id: 0x%s%.*d\n// %s\n", id, padding, 0, file->path);
}

// BOLT credits the edges between the blocks that a run crosses. So a branch that is not taken is a run to the
// next instruction, and `f` at a return address credits the edge from the call before it.
static bool print_bolt_entry(struct exporter *exporter, const struct profile_entry *entry) {
    uint64_t from = bolt_address(entry->from), to = bolt_address(entry->to);
    if (entry->part == PART_BRANCH)
        return export_print(exporter, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n", from, to,
                            entry->count, entry->mispredicted);
    return entry->part == PART_ADDRESS ||
           export_print(exporter, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
                        entry->part == PART_RESUMPTION ? 'f' : 'F', from,
                        to + (entry->part == PART_FALL_THROUGH ? A64_SIZE : 0), entry->count);
}

static bool print_bolt(struct exporter *exporter, const struct profile *profile) {
    if (!has_part(profile, PART_BRANCH))
        return fail("BOLT needs branches, and %s has none for %s; record ETM, SPE branches or branch stacks "
                    "(-j any,u)",
                    exporter->part.trace->path, profile->binary->file->path);
    FOR_EACH (entry, &profile->entries)
        if (!print_bolt_entry(exporter, *entry))
            return false;
    return true;
}

// How one of the formats is made.
struct profile_format {
    const char *suffix;
    bool wants_blocks;
    bool joins_binaries; // one text can hold several profiles
    bool (*print)(struct exporter *exporter, const struct profile *profile);
};

static bool names_folder(const char *path) {
    struct stat status;
    return path && (ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

// Binaries of one base name are told apart by a number.
static char *path_in_folder(const char *folder, const struct profiles *profiles,
                            const struct profile *profile, const char *suffix) {
    const char *name = path_base_name(profile->binary->file->path);
    size_t namesakes = 0;
    for (const struct profile *earlier = profiles->list.items; earlier < profile; earlier++)
        namesakes += strcmp(path_base_name(earlier->binary->file->path), name) == 0;
    if (namesakes)
        return text_format("%s/%s.%zu.%s", folder, name, namesakes + 1, suffix);
    return text_format("%s/%s.%s", folder, name, suffix);
}

static bool write_apart(struct exporter *exporter, const struct profiles *profiles,
                        const struct profile_format *format) {
    mkdir(exporter->output, 0777); // if it fails, writing the first file says why
    FOR_EACH (profile, &profiles->list) {
        if (profile->is_optional && format->print == print_bolt && !has_part(profile, PART_BRANCH))
            continue;
        char *path = path_in_folder(exporter->output, profiles, profile, format->suffix);
        bool is_good =
            path && export_open(exporter, path) && export_close(exporter, format->print(exporter, profile));
        free(path);
        if (!is_good)
            return false;
    }
    return true;
}

static bool write_together(struct exporter *exporter, const struct profiles *profiles,
                           const struct profile_format *format) {
    if (profiles->list.count > 1 && !format->joins_binaries)
        return fail("each of the %zu binaries needs a file of its own; pass output=FOLDER/",
                    profiles->list.count);
    if (!export_open(exporter, exporter->output))
        return false;
    FOR_EACH (profile, &profiles->list)
        if (!format->print(exporter, profile))
            break;
    return export_close(exporter, !failed());
}

static bool write_profiles(struct exporter *exporter, struct profile_format format) {
    struct profiles profiles = {.part = &exporter->part, .wants_blocks = format.wants_blocks};
    bool is_good =
        profiles_choose(&profiles, exporter) && profiles_collect(&profiles) && profiles_finish(&profiles);
    if (is_good)
        is_good =
            (names_folder(exporter->output) ? write_apart : write_together)(exporter, &profiles, &format);
    profiles_free(&profiles);
    return is_good;
}

bool write_llvm(struct exporter *exporter) {
    return write_profiles(exporter, (struct profile_format){.suffix = "llvm", .print = print_llvm});
}

// With the same ranges as simpleperf's profiles.
bool write_autofdo(struct exporter *exporter) {
    return write_profiles(exporter, (struct profile_format){.suffix = "autofdo",
                                                            .wants_blocks = true,
                                                            .joins_binaries = true,
                                                            .print = print_autofdo});
}

bool write_bolt(struct exporter *exporter) {
    return write_profiles(exporter, (struct profile_format){.suffix = "bolt", .print = print_bolt});
}
