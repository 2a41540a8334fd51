#include "decoder/symbols/disassemble.h"

#include "decoder/guard/library_guard.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>

enum { NEWEST_LLVM = 30, OLDEST_LLVM = 14 };

// How LLVM knows each instruction set.
static const struct {
    const char *name, *target, *triple, *features;
} isas[] = {
    [ISA_A64] = {"a64", "AArch64", "aarch64", "+all"},
    [ISA_A32] = {"a32", "ARM", "armv8.2a-none-eabi", "+neon,+crypto,+crc,+fullfp16"},
    [ISA_T32] = {"t32", "ARM", "thumbv8.2a-none-eabi", "+neon,+crypto,+crc,+fullfp16"},
    [ISA_X86] = {"x86", "X86", "i386", ""},
    [ISA_X86_64] = {"x86_64", "X86", "x86_64", ""},
};

static const char features_of_llvm_14[] =
    "+v9.3a,+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+sme,+mte,+tme,+ls64,"
    "+crypto,+sha3,+sm4,+fp16fml,+f32mm,+f64mm,+rand,+spe,+mops,+hbc";

typedef const char *lookup_function(void *context, uint64_t value, uint64_t *type, uint64_t pc,
                                    const char **name);

// A context is not thread-safe, so one lock guards them all.
static struct {
    pthread_mutex_t lock;
    void *library;
    void *(*create)(const char *triple, const char *cpu, const char *features, void *context, int tag,
                    void *operand_callback, lookup_function *lookup);
    size_t (*print)(void *disassembler, const uint8_t *bytes, uint64_t size, uint64_t pc, char *text,
                    size_t text_size);
    void *contexts[COUNT_OF(isas)];
} llvm = {.lock = PTHREAD_MUTEX_INITIALIZER};

const char *isa_name(enum isa isa) {
    return isas[isa].name;
}

static void lock_llvm(void) {
    pthread_mutex_lock(&llvm.lock);
}

static void unlock_llvm(void) {
    pthread_mutex_unlock(&llvm.lock);
}

__attribute__((constructor)) static void keep_lock_usable_after_fork(void) {
    pthread_atfork(lock_llvm, unlock_llvm, unlock_llvm);
}

static bool load_library(void) {
    if (!library_may(LLVM_LOAD))
        return false;
    const char *chosen = getenv("ARMTRACE_LLVM");
    for (int version = NEWEST_LLVM; !chosen && !llvm.library && version >= OLDEST_LLVM; version--) {
        char debian[32], upstream[32], plain[32];
        snprintf(debian, sizeof debian, "libLLVM-%d.so.1", version);
        snprintf(upstream, sizeof upstream, "libLLVM.so.%d.1", version);
        snprintf(plain, sizeof plain, "libLLVM-%d.so", version);
        const char *names[] = {debian, upstream, plain};
        for (size_t i = 0; i < COUNT_OF(names) && !llvm.library; i++)
            llvm.library = dlopen(names[i], RTLD_LAZY);
    }
    if (chosen && !llvm.library)
        llvm.library = dlopen(chosen, RTLD_LAZY);
    if (llvm.library) {
        llvm.create = dlsym(llvm.library, "LLVMCreateDisasmCPUFeatures");
        llvm.print = dlsym(llvm.library, "LLVMDisasmInstruction");
    }
    return (llvm.create && llvm.print) || fail("disassembly needs LLVM %d or newer: install libllvm19 "
                                               "(Debian), or set ARMTRACE_LLVM to a libLLVM.so",
                                               OLDEST_LLVM);
}

// Knowing no symbols is enough to make LLVM print targets as addresses, not as distances.
static const char *look_up_nothing(void *context, uint64_t value, uint64_t *type, uint64_t pc,
                                   const char **name) {
    (void)context, (void)value, (void)pc;
    *type = 0;
    *name = NULL;
    return NULL;
}

static void *context_for(enum isa isa) {
    static const char *const parts[] = {"TargetInfo", "TargetMC", "Disassembler"};
    if (llvm.contexts[isa])
        return llvm.contexts[isa];
    bool is_loaded = llvm.create && llvm.print;
    if ((!is_loaded && !load_library()) || !library_may(LLVM_CREATE_CONTEXT))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char name[64];
        snprintf(name, sizeof name, "LLVMInitialize%s%s", isas[isa].target, parts[i]);
        void (*initialise)(void) = dlsym(llvm.library, name);
        if (initialise)
            initialise();
    }
    // "+all" came with LLVM 15, as did this function.
    bool knows_all = isa != ISA_A64 || dlsym(llvm.library, "LLVMGetAggregateElement");
    llvm.contexts[isa] =
        llvm.create(isas[isa].triple, "", knows_all ? isas[isa].features : features_of_llvm_14, NULL, 0, NULL,
                    look_up_nothing);
    if (!llvm.contexts[isa])
        fail("this LLVM was built without the %s disassembler", isas[isa].target);
    return llvm.contexts[isa];
}

// LLVM indents, separates with tabs, and may add a comment.
static void tidy(char *text) {
    char *start = text + strspn(text, " \t");
    memmove(text, start, strlen(start) + 1);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    text[strcspn(text, "\n")] = 0;
}

size_t disassemble(enum isa isa, const uint8_t *bytes, size_t size, uint64_t address,
                   char text[DISASSEMBLY_SIZE]) {
    static const uint8_t thumb_nop[] = {0x00, 0xbf};
    lock_llvm();
    void *context = context_for(isa);
    size_t length = 0;
    if (context && library_may(LLVM_PRINT_INSTRUCTION))
        length = llvm.print(context, bytes, size, address, text, DISASSEMBLY_SIZE);
    // After an IT instruction the context would put conditions on whatever it is shown next.
    for (int i = 0; length && isa == ISA_T32 && i < 4; i++)
        llvm.print(context, thumb_nop, sizeof thumb_nop, 0, (char[DISASSEMBLY_SIZE]){0}, DISASSEMBLY_SIZE);
    unlock_llvm();
    if (length)
        tidy(text);
    return length;
}

static uint16_t elf_machine_of(const struct binary *binary) {
    if (binary->image.file)
        return binary->image.summary.machine;
    switch (binary->file->recording->machine) {
    case MACHINE_ARM: return EM_ARM;
    case MACHINE_X86: return EM_386;
    case MACHINE_X86_64: return EM_X86_64;
    default: return EM_AARCH64;
    }
}

enum isa isa_at(struct location location) {
    struct binary *binary = location.binary;
    switch (elf_machine_of(binary)) {
    case EM_386: return ISA_X86;
    case EM_X86_64: return ISA_X86_64;
    case EM_ARM: {
        bool is_thumb =
            binary_load_symbols(binary) && symbol_table_is_thumb(&binary->symbols, location.address);
        return is_thumb ? ISA_T32 : ISA_A32;
    }
    default: return ISA_A64;
    }
}

bool disassemble_location(struct location location, char text[DISASSEMBLY_SIZE]) {
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    struct code_span span = code_span_of(location);
    size_t size = code_span_read(&span, location.address, bytes, sizeof bytes);
    if (!size || !binary_locate(location.binary))
        return false;
    return disassemble(isa_at(location), bytes, size, location.address, text) > 0;
}
