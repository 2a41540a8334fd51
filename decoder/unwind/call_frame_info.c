// Rules from DWARF's call frame information, which libdw interprets.
#include "decoder/symbols/dwarf_file.h"
#include "decoder/symbols/unpack.h"
#include "decoder/unwind/rule.h"

#include <dwarf.h>

enum { MAX_OPERATIONS = 64 };

// In the order in which they are tried. Each is opened only when those before it lack an address.
enum table_source { FROM_EH_FRAME, FROM_IMAGE, FROM_DEBUG_FILE, FROM_MINI_DEBUG_INFO, TABLE_SOURCE_COUNT };

// One section of call frame information.
struct frame_table {
    bool is_opened;
    struct elf_file file;
    Dwarf *dwarf; // which owns `cfi`, for a .debug_frame
    Dwarf_CFI *cfi;
};

// All of them, for one binary.
struct call_frame_info {
    struct binary *binary;
    struct frame_table tables[TABLE_SOURCE_COUNT];
};

struct call_frame_info *call_frame_info_new(struct binary *binary) {
    struct call_frame_info *info = NEW(struct call_frame_info);
    if (!info)
        return NULL;
    info->binary = binary;
    for (size_t i = 0; i < TABLE_SOURCE_COUNT; i++)
        info->tables[i].file.descriptor = -1;
    return info;
}

void call_frame_info_free(struct call_frame_info *info) {
    for (size_t i = 0; info && i < TABLE_SOURCE_COUNT; i++) {
        if (info->tables[i].dwarf)
            dwarf_end(info->tables[i].dwarf);
        else
            dwarf_cfi_end(info->tables[i].cfi);
        elf_file_close(&info->tables[i].file);
    }
    free(info);
}

static void open_debug_frame(struct frame_table *table, const struct file *file) {
    GElf_Shdr header;
    if (!file || !elf_file_open(&table->file, file))
        return;
    if (elf_find_section(table->file.elf, ".debug_frame", &header) ||
        elf_find_section(table->file.elf, ".zdebug_frame", &header))
        table->dwarf = begin_dwarf(&table->file, ".debug_frame");
    table->cfi = dwarf_getcfi(table->dwarf);
}

static void open_mini_debug_info(struct frame_table *table, const struct file *image) {
    struct elf_file outer;
    struct file *inner = elf_file_open(&outer, image) ? unpack_mini_debug_info(outer.elf) : NULL;
    elf_file_close(&outer);
    open_debug_frame(table, inner);
    file_close(inner);
}

static void open_table(struct frame_table *table, struct binary *binary, enum table_source source) {
    table->is_opened = true;
    if (source == FROM_EH_FRAME && elf_file_open(&table->file, binary->image.file))
        table->cfi = dwarf_getcfi_elf(table->file.elf);
    else if (source == FROM_IMAGE)
        open_debug_frame(table, binary->image.file);
    else if (source == FROM_DEBUG_FILE && binary_locate_debug(binary))
        open_debug_frame(table, binary->debug.file);
    else if (source == FROM_MINI_DEBUG_INFO)
        open_mini_debug_info(table, binary->image.file);
    if (table->cfi)
        elf_file_release_descriptor(&table->file);
    else if (!table->dwarf)
        elf_file_close(&table->file);
}

static struct operand sum_of_dwarf_register(Dwarf_Word number, Dwarf_Word offset) {
    return number < SLOT_VECTOR_GRANULES ? sum_of((unsigned)number, (int64_t)offset) : (struct operand){0};
}

// libdw gives even the plainest rules as expressions. Only other ones stay so.
static struct operand operand_of(const Dwarf_Op *operations, size_t count) {
    const Dwarf_Op *first = operations;
    if (count == 1 && first->atom == DW_OP_bregx)
        return sum_of_dwarf_register(first->number, first->number2);
    if (count == 1 && first->atom == DW_OP_call_frame_cfa)
        return sum_of(SLOT_CFA, 0);
    if (count == 2 && first->atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst)
        return sum_of(SLOT_CFA, (int64_t)operations[1].number);
    if (count <= 1 && (count == 0 || first->atom == DW_OP_stack_value))
        return (struct operand){0};
    if (count > MAX_OPERATIONS)
        return (struct operand){0};
    return (struct operand){.kind = OPERAND_EXPRESSION, .offset = (int32_t)count, .operations = operations};
}

// Unknown for a register that the tables leave undefined.
static struct operand value_of_register(Dwarf_Frame *frame, int number) {
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return (struct operand){0};
    if (count == 0)
        return operations ? (struct operand){0} : sum_of_dwarf_register((Dwarf_Word)number, 0);
    if (count == 1 && operations->atom == DW_OP_regx)
        return sum_of_dwarf_register(operations->number, 0);
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    struct operand operand = operand_of(operations, count - is_value);
    operand.is_loaded = !is_value;
    return operand.operations == room ? (struct operand){0} : operand;
}

// A function saves its return address below the CFA. glibc's lazy binding on arm64 says that it lies above,
// because its table leaves out the pair of registers that the PLT has pushed.
static void count_what_the_plt_pushed(struct rule *rule) {
    enum { PAIR_SIZE = 16, LINK_REGISTER_IN_PAIR = 8 };
    const struct operand *saved = &rule->return_address;
    if (saved->kind != OPERAND_SUM || saved->base != SLOT_CFA || saved->offset != LINK_REGISTER_IN_PAIR)
        return;
    for (size_t i = 0; i < rule->count; i++)
        if (rule->registers[i].target == ARM64_SP)
            return;
    rule_set(rule, ARM64_SP, sum_of(SLOT_CFA, PAIR_SIZE));
}

static bool convert(Dwarf_Frame *frame, enum architecture architecture, struct rule *rule) {
    bool is_signal_frame;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    Dwarf_Op *operations;
    size_t count;
    if (return_column < 0 || return_column >= SLOT_VECTOR_GRANULES ||
        dwarf_frame_cfa(frame, &operations, &count) != 0)
        return false;
    rule->origin = is_signal_frame ? FRAME_SIGNAL_CONTEXT : FRAME_UNWIND_TABLE;
    rule->is_exact = true;
    rule->cfa = operand_of(operations, count);
    rule->return_address = value_of_register(frame, return_column);
    if (rule->return_address.kind == OPERAND_UNKNOWN) // how the first function of a thread says so
        rule->end = CHAIN_COMPLETE;
    for (unsigned number = 0; number < machine_models[architecture].register_count; number++) {
        struct operand value = value_of_register(frame, (int)number);
        bool is_implied =
            number == machine_models[architecture].stack_pointer && is_register(value, SLOT_CFA);
        if (value.kind != OPERAND_UNKNOWN && !is_register(value, number) && !is_implied)
            rule_set(rule, number, value);
    }
    if (architecture == ARCH_ARM64)
        count_what_the_plt_pushed(rule);
    return true;
}

bool rule_from_call_frame_info(struct call_frame_info *info, const struct rule_request *request,
                               struct rule *rule) {
    for (enum table_source source = 0; source < TABLE_SOURCE_COUNT && !failed(); source++) {
        struct frame_table *table = &info->tables[source];
        if (!table->is_opened)
            open_table(table, info->binary, source);
        Dwarf_Frame *frame;
        if (!table->cfi || dwarf_cfi_addrframe(table->cfi, instruction_of(request).address, &frame) != 0)
            continue;
        bool is_converted = convert(frame, request->architecture, rule);
        free(frame);
        return is_converted;
    }
    return false;
}
