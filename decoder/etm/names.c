// The words for kinds of branch, exception and gap.
#include "decoder/etm/flow.h"
#include "decoder/etm/layout.h"

// clang-format off
static const char *const etm4_exceptions[32] = {
    "reset", "debug_halt", "call", "trap", "system_error", [6] = "instruction_debug", "data_debug",
    [10] = "alignment", "instruction_fault", "data_fault", [14] = "irq", "fiq", [24] = "transaction_failure"};

static const char *const etm3_exceptions[16] = {
    [1] = "debug_halt", "call", "hypervisor", "system_error", "thumbee", [8] = "reset", "trap", "call",
    "instruction_fault", "data_fault", "generic", "irq", "fiq"};

static const char *const m_profile_exceptions[16] = {
    [1] = "reset", "nmi", "hard_fault", "memory_fault", "bus_fault", "usage_fault", "secure_fault",
    [11] = "call", "debug_monitor", [14] = "pendsv", "systick"};

static const char *const etm3_m_profile_exceptions[24] = {
    [1] = "irq", "irq", "irq", "irq", "irq", "irq", "irq", "irq", "usage_fault", "nmi", "call", "debug_monitor",
    "memory_fault", "pendsv", "systick", [17] = "reset", [19] = "hard_fault", [21] = "bus_fault"};
// clang-format on

static const char *name_in(const char *const *names, size_t count, uint32_t number) {
    return number < count && names[number] ? names[number] : "other";
}

const char *exception_name(const struct trace_unit *unit, uint32_t number) {
    if (unit->profile == 'M' && is_old_protocol(unit) && number < COUNT_OF(etm3_m_profile_exceptions))
        return name_in(etm3_m_profile_exceptions, COUNT_OF(etm3_m_profile_exceptions), number);
    if (unit->profile == 'M' && number >= COUNT_OF(m_profile_exceptions))
        return "irq";
    if (unit->profile == 'M')
        return name_in(m_profile_exceptions, COUNT_OF(m_profile_exceptions), number);
    if (is_old_protocol(unit))
        return name_in(etm3_exceptions, COUNT_OF(etm3_exceptions), number);
    return name_in(etm4_exceptions, COUNT_OF(etm4_exceptions), number);
}

bool exception_is_call(const struct trace_unit *unit, uint32_t number) {
    return strcmp(exception_name(unit, number), "call") == 0;
}

const char *step_kind_name(enum step_kind kind) {
    static const char *const names[] = {"jump",      "conditional", "call", "return", "exception_return",
                                        "exception", "gap",         NULL};
    return names[kind];
}

const char *gap_reason_name(enum note_kind reason) {
    return note_text_of(reason)->kind;
}
