// Uses only libiberty's callback interfaces, which neither allocate nor exit.
#include "decoder/symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

// The demanglers keep their state on the stack, in proportion to the name, and a short name can refer back to
// itself until it prints gigabytes.
enum { MAX_MANGLED_LENGTH = 8192, MAX_DEMANGLED_LENGTH = 64 * 1024 };

struct output {
    byte_vector text;
    jmp_buf give_up;
};

static void append(const char *part, size_t size, void *context) {
    struct output *output = context;
    if (output->text.count > MAX_DEMANGLED_LENGTH || !bytes_append(&output->text, part, size))
        longjmp(output->give_up, 1);
}

static bool try_demanglers(const char *name, struct output *output) {
    if (setjmp(output->give_up))
        return false;
    if (rust_demangle_callback(name, 0, append, output))
        return true;
    output->text.count = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append, output);
}

const char *demangle(struct binary *binary, const char *name) {
    size_t length = strcspn(name, "@");
    if ((!starts_with(name, "_Z") && !starts_with(name, "_R")) || length > MAX_MANGLED_LENGTH)
        return name;
    char *stem = text_format("%.*s", (int)length, name);
    struct output output = {0};
    bool demangled = stem && try_demanglers(stem, &output) && bytes_format(&output.text, "%s", name + length);
    free(stem);
    if (demangled)
        return binary_keep_text(binary, (char *)output.text.items);
    vector_free(&output.text);
    return failed() ? NULL : name;
}
