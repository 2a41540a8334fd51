// Uses only libiberty's callback interfaces, which neither allocate nor exit.
#include "decoder/symbols/demangle.h"

#include "decoder/symbols/java_names.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

// The demanglers keep their state on the stack, in proportion to the name, and a short name can refer back to
// itself until it prints gigabytes.
enum { MAX_MANGLED_LENGTH = 8192, MAX_DEMANGLED_LENGTH = 64 * 1024 };

// What a demangler has printed so far.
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

// The C++ or Rust name, or `name` itself if it is not mangled. NULL on failure.
static const char *demangle(struct binary *binary, const char *name) {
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

const char *show_name(struct binary *binary, const char *mangled, const char *tag,
                      _Atomic(const char *) *cache) {
    // Android's linker has copies of library functions, with a prefix that keeps debuggers from mixing them
    // up.
    static const char linker_prefix[] = "__dl_";
    if (starts_with(mangled, linker_prefix) && mangled[strlen(linker_prefix)])
        mangled += strlen(linker_prefix);
    const char *name = demangle(binary, mangled);
    if (name)
        name = restore_java_name(binary, name);
    if (name && tag)
        name = binary_keep_text(binary, text_format("%s [%s]", name, tag));
    name = binary_printable(binary, name);
    const char *known = NULL;
    return atomic_compare_exchange_strong(cache, &known, name) ? name : known;
}
