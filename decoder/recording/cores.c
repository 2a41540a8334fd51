#include "decoder/recording/cores.h"

#include "decoder/base/reader.h"

enum {
    BEFORE_SME = 3 << 24,
    BEFORE_SPE_1_4 = BEFORE_SME | 0x1f << 19,
    BEFORE_SPE_1_1 = BEFORE_SPE_1_4 | 1 << 11 | 7 << 16,
};

static const struct core_model models[] = {
    {0x41, 0xd03, "Cortex-A53", SOURCES_UNKNOWN, 0},
    {0x41, 0xd05, "Cortex-A55", SOURCES_UNKNOWN, 0},
    {0x41, 0xd07, "Cortex-A57", SOURCES_UNKNOWN, 0},
    {0x41, 0xd08, "Cortex-A72", SOURCES_UNKNOWN, 0},
    {0x41, 0xd09, "Cortex-A73", SOURCES_UNKNOWN, 0},
    {0x41, 0xd0a, "Cortex-A75", SOURCES_UNKNOWN, 0},
    {0x41, 0xd0b, "Cortex-A76", SOURCES_UNKNOWN, 0},
    {0x41, 0xd0c, "Neoverse N1", SOURCES_ARM, BEFORE_SPE_1_1},
    {0x41, 0xd0d, "Cortex-A77", SOURCES_UNKNOWN, 0},
    {0x41, 0xd40, "Neoverse V1", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd41, "Cortex-A78", SOURCES_UNKNOWN, BEFORE_SPE_1_4},
    {0x41, 0xd44, "Cortex-X1", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd46, "Cortex-A510", SOURCES_UNKNOWN, 0},
    {0x41, 0xd47, "Cortex-A710", SOURCES_UNKNOWN, BEFORE_SPE_1_4},
    {0x41, 0xd48, "Cortex-X2", SOURCES_UNKNOWN, BEFORE_SPE_1_4},
    {0x41, 0xd49, "Neoverse N2", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd4b, "Cortex-A78C", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd4c, "Cortex-X1C", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd4d, "Cortex-A715", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd4e, "Cortex-X3", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd4f, "Neoverse V2", SOURCES_ARM, BEFORE_SPE_1_4},
    {0x41, 0xd80, "Cortex-A520", SOURCES_UNKNOWN, 0},
    {0x41, 0xd81, "Cortex-A720", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd82, "Cortex-X4", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd83, "Neoverse V3AE", SOURCES_UNKNOWN, BEFORE_SME},
    {0x41, 0xd84, "Neoverse V3", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd85, "Cortex-X925", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd87, "Cortex-A725", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd89, "Cortex-A720AE", SOURCES_ARM, BEFORE_SME},
    {0x41, 0xd8e, "Neoverse N3", SOURCES_UNKNOWN, BEFORE_SME},
    {0x48, 0xd01, "HiSilicon TSV110", SOURCES_UNKNOWN, 0},
    {0x48, 0xd06, "HiSilicon HIP12", SOURCES_HISILICON, 0},
    {0x4e, 0x010, "NVIDIA Olympus", SOURCES_ARM, 0},
    {0x6d, 0xd49, "Cobalt 100", SOURCES_UNKNOWN, BEFORE_SPE_1_4},
    {0xc0, 0xac3, "Ampere-1", SOURCES_UNKNOWN, 0},
    {0xc0, 0xac4, "AmpereOne", SOURCES_AMPERE, 0},
};

const struct core_model *core_model_of(uint32_t midr) {
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (models[i].implementer == bits_of(midr, 31, 24) && models[i].part == bits_of(midr, 15, 4))
            return &models[i];
    return NULL;
}
