#include "decoder/symbols/dwarf_file.h"

#include "decoder/guard/library_guard.h"

#include <errno.h>
#include <setjmp.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2, MAX_COMPRESSION_RATIO = 1024 };

static _Thread_local jmp_buf *out_of_memory;

__attribute__((noreturn)) static void leave_libdw(void) {
    longjmp(*out_of_memory, 1);
}

bool libdw_has_room(void) {
    return library_may(LIBDW_READ_ENTRIES);
}

bool libdw_had_resources(void) {
    return dwarf_errno() == 0 || elf_had_resources();
}

bool with_libdw(bool (*work)(void *context), void *context) {
    if (!libdw_has_room())
        return false;
    dwarf_errno(); // as for libelf, in elf_file_open
    jmp_buf here, *outer = out_of_memory;
    out_of_memory = &here;
    errno = 0;
    bool ok = false;
    if (setjmp(here) == 0)
        ok = work(context) && libdw_had_resources();
    else
        ok = fail_memory();
    out_of_memory = outer;
    return ok;
}

void hide_section(Elf_Scn *section) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    header.sh_type = SHT_NOBITS;
    header.sh_name = 0; // the names tell libdw whether the file is split DWARF
    gelf_update_shdr(section, &header);
}

// libelf knows zstd only from 0.189 on, and then only if it was built with it.
static Elf_Data *unpack_zstd(struct elf_file *file, Elf_Scn *section, GElf_Shdr header, uint64_t size) {
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_getclass(file->elf) == ELFCLASS32 ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
    if (!data || data->d_size < skipped || size / MAX_COMPRESSION_RATIO > data->d_size + KIB)
        return NULL;
    void *unpacked = vector_reserve(&file->unpacked, 1) ? allocate_uninitialised(size + 1) : NULL;
    if (!unpacked)
        return NULL;
    file->unpacked.items[file->unpacked.count++] = unpacked;
    if (ZSTD_decompress(unpacked, size, (const uint8_t *)data->d_buf + skipped, data->d_size - skipped) !=
        size)
        return NULL;
    data->d_buf = unpacked;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
    return data;
}

Elf_Data *unpacked_section(struct elf_file *file, Elf_Scn *section) {
    GElf_Shdr header;
    GElf_Chdr compression;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return NULL;
    if (!(header.sh_flags & SHF_COMPRESSED))
        return elf_getdata(section, NULL);
    if (gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD)
        return unpack_zstd(file, section, header, compression.ch_size);
    return elf_compress(section, 0, 0) == 1 ? elf_getdata(section, NULL) : NULL;
}

// Indexes, macros and the like can be as large as the rest, and nothing here reads them.
static bool is_unused(const char *name) {
    static const char *const prefixes[] = {".debug_mac", ".debug_pub", ".debug_gnu_pub", ".debug_names",
                                           ".debug_frame"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

Dwarf *begin_dwarf(struct elf_file *file, const char *only_section) {
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_next_section(file->elf, section, &header, &name));) {
        if (!starts_with(name, ".debug_"))
            continue;
        bool is_wanted = only_section ? strcmp(name, only_section) == 0 : !is_unused(name);
        if (!is_wanted || !unpacked_section(file, section))
            hide_section(section);
    }
    if (failed() || !elf_had_resources() || !libdw_has_room())
        return NULL;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, leave_libdw);
    elf_file_release_descriptor(file); // which also keeps libdw from opening paths of its own
    if (elf_had_resources())
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}
