#include "decoder/recording/bare_registers.h"

#include <string.h>

#define FIELD(name) offsetof(struct trace_unit, name)

// The usual configuration has the return stack on, which does no harm where it was off.
const struct unit_register *unit_registers(enum protocol protocol) {
    static const struct unit_register registers[PROTOCOL_COUNT][7] = {
        [PROTOCOL_ETM4] = {{"TRCCONFIGR", FIELD(config), 0x00001000, true},
                           {"TRCIDR0", FIELD(idr0), 0x28000ea1, true},
                           {"TRCIDR1", FIELD(idr1), 0x4100f433, false},
                           {"TRCIDR2", FIELD(idr2), 0x00000488, true},
                           {"TRCIDR8", FIELD(idr8), 0, false}},
        [PROTOCOL_ETE] = {{"TRCCONFIGR", FIELD(config), 0x00001000, true},
                          {"TRCIDR0", FIELD(idr0), 0x28000ea1, true},
                          {"TRCIDR1", FIELD(idr1), 0x4100fff0, false},
                          {"TRCIDR2", FIELD(idr2), 0xc0001088, true},
                          {"TRCIDR8", FIELD(idr8), 0, false},
                          {"TRCDEVARCH", FIELD(devarch), 0x47705a13, false}},
        [PROTOCOL_ETM3] = {{"ETMCR", FIELD(config), 0, true},
                           {"ETMIDR", FIELD(idr1), 0x410cf250, true},
                           {"ETMCCER", FIELD(idr2), 0x344008f2, true}},
        [PROTOCOL_PTM] = {{"ETMCR", FIELD(config), 0, true},
                          {"ETMIDR", FIELD(idr1), 0x411cf312, true},
                          {"ETMCCER", FIELD(idr2), 0x34c01ac2, true}},
        [PROTOCOL_STM] = {{"STMTCSR", FIELD(config), 0, false}},
        [PROTOCOL_ITM] = {{"ITMTCR", FIELD(config), 0, false}},
    };
    return registers[protocol];
}

void unit_set_register(struct trace_unit *unit, const struct unit_register *which, uint32_t value) {
    memcpy((char *)unit + which->field, &value, sizeof value);
}
