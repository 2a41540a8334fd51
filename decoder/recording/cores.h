// What is known about a core from its MIDR.
#pragma once

#include <stdint.h>

enum data_source_table { SOURCES_UNKNOWN, SOURCES_ARM, SOURCES_AMPERE, SOURCES_HISILICON };

// A kind of core.
struct core_model {
    uint8_t implementer;
    uint16_t part;
    const char *name;
    enum data_source_table data_sources;
    uint32_t absent_spe_events; // event bits that its SPE version does not define
};

// NULL for a core that is not listed.
const struct core_model *core_model_of(uint32_t midr);
