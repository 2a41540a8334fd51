// The text that llvm-profgen, AutoFDO and BOLT read. Each counts addresses from a different base.
#include "ext/export/escape.h"
#include "ext/export/profile.h"

#include <inttypes.h>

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

struct section {
    enum profile_part part;
    const char *separator; // NULL for one address a line
    bool only_from_inside;
};

static bool belongs(const struct profile_entry *entry, struct section section) {
    return entry->part == section.part && !(section.only_from_inside && entry->from == OUTSIDE);
}

static bool write_section(struct exporter *exporter, const struct profile *profile, address_form *form,
                          struct section section) {
    size_t lines = 0;
    FOR_EACH (entry, &profile->entries)
        lines += belongs(*entry, section);
    bool is_good = export_print(exporter, "%zu\n", lines);
    FOR_EACH (entry, &profile->entries)
        if (is_good && belongs(*entry, section))
            is_good = export_print(exporter, "%" PRIx64, form(profile->elf, (*entry)->from)) &&
                      (!section.separator || export_print(exporter, "%s%" PRIx64, section.separator,
                                                          form(profile->elf, (*entry)->to))) &&
                      export_print(exporter, ":%" PRIu64 "\n", (*entry)->count);
    return is_good;
}

// The format has no place for sampled addresses, so they go as ranges of one instruction.
static bool print_llvm(struct exporter *exporter, const struct profile *profile) {
    enum profile_part ranges = has_part(profile, PART_ADDRESS) ? PART_ADDRESS : PART_RANGE;
    return write_section(exporter, profile, llvm_address, (struct section){ranges, "-", false}) &&
           write_section(exporter, profile, llvm_address, (struct section){PART_BRANCH, "->", false});
}

// The closing comments are those by which Android's tools tell profiles apart.
static bool print_autofdo(struct exporter *exporter, const struct profile *profile) {
    const struct mapped_file *file = exporter->binary->file;
    const char *id = file->build_id_text ? file->build_id_text : "";
    return write_section(exporter, profile, autofdo_address, (struct section){PART_RANGE, "-", false}) &&
           write_section(exporter, profile, autofdo_address, (struct section){PART_ADDRESS, NULL, false}) &&
           write_section(exporter, profile, autofdo_address, (struct section){PART_BRANCH, "->", true}) &&
           export_print(exporter, "// build_id: 0x%s%.*d\n// ", id,
                        MAX(AUTOFDO_BUILD_ID_DIGITS - (int)strlen(id), 0), 0) &&
           append_name(&exporter->text, file->path, ESCAPE_LINE) && export_print(exporter, "\n");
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
                    exporter->trace->path, exporter->binary->file->path);
    FOR_EACH (entry, &profile->entries)
        if (!print_bolt_entry(exporter, *entry))
            return false;
    return true;
}

static bool write_profile(struct exporter *exporter, bool wants_blocks,
                          bool (*print)(struct exporter *exporter, const struct profile *profile)) {
    struct profile profile = {.wants_blocks = wants_blocks};
    bool is_good = profile_collect(exporter, &profile) && print(exporter, &profile);
    profile_free(&profile);
    return is_good;
}

bool write_llvm(struct exporter *exporter) {
    return write_profile(exporter, false, print_llvm);
}

// With the same ranges as simpleperf's profiles.
bool write_autofdo(struct exporter *exporter) {
    return write_profile(exporter, true, print_autofdo);
}

bool write_bolt(struct exporter *exporter) {
    return write_profile(exporter, false, print_bolt);
}
