#include "decoder/symbols/this_machine.h"

#include "decoder/symbols/elf_file.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

const struct mapped_file *recorded_kernel(const struct recording *recording) {
    FOR_EACH (file, &recording->mapped_files)
        if ((*file)->kind == FILE_KERNEL)
            return *file;
    return NULL;
}

static bool read_running_build_id(struct build_id *id) {
    const char *why_not;
    struct file *notes = file_try_open("/sys/kernel/notes", &why_not);
    byte_vector bytes = {0};
    bool is_read =
        notes && file_read_all(notes, MIB, &bytes) && build_id_from_notes(bytes.items, bytes.count, id);
    vector_free(&bytes);
    file_close(notes);
    return is_read;
}

static bool has_fact(const struct recording *recording, const char *key, const char *value) {
    const char *recorded = recording_fact(recording, key);
    return recorded && strcmp(recorded, value) == 0;
}

bool ran_this_kernel(const struct recording *recording) {
    const struct mapped_file *kernel = recorded_kernel(recording);
    struct build_id running;
    if (kernel && kernel->build_id.size && read_running_build_id(&running))
        return build_ids_match(&running, &kernel->build_id);
    struct utsname own;
    return uname(&own) == 0 && has_fact(recording, "host", own.nodename) &&
           has_fact(recording, "kernel", own.release) && has_fact(recording, "uname_machine", own.machine);
}

bool is_from_other_host(const struct recording *recording) {
    struct utsname own;
    return recording_fact(recording, "host") && uname(&own) == 0 &&
           !has_fact(recording, "host", own.nodename);
}

// The kernel maps the whole file, which ends with its section headers.
struct file *copy_own_vdso(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct file *copy = header ? file_temporary() : NULL;
    if (!copy || file_append(copy, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
        return copy;
    file_close(copy);
    return NULL;
}
