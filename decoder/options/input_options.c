#include "decoder/options/options.h"

#include <strings.h>

static bool set_index(struct options *options, const char *key, const char *value) {
    options->input.index = option_path(options, key, value, PATH_ANY);
    return options->input.index != NULL;
}

static bool set_choice(bool *chosen, const char *key, const char *value, const char *choice) {
    *chosen = strcasecmp(value, choice) == 0;
    return *chosen || strcasecmp(value, "auto") == 0 ||
           fail("%s=%s: expected %s or auto", key, value, choice);
}

static bool set_decoder(struct options *options, const char *key, const char *value) {
    return set_choice(&options->input.force_opencsd, key, value, "opencsd");
}

static bool set_format(struct options *options, const char *key, const char *value) {
    return set_choice(&options->input.raw_spe, key, value, "spe");
}

static bool set_midr(struct options *options, const char *key, const char *value) {
    char *end;
    uint64_t midr = strtoull(value, &end, 16);
    if (midr > UINT32_MAX && !*end) // ten digits: printed in decimal, as the cpu table does
        midr = strtoull(value, &end, 10);
    if (*end || midr == 0 || midr > UINT32_MAX)
        return fail("%s=%s: expected the core's MIDR_EL1, such as 0x410fd0c0", key, value);
    options->input.midr = midr;
    return true;
}

const struct option_definition input_option_definitions[] = {
    {.key = "index", .set = set_index},
    {.key = "decoder", .set = set_decoder},
    {.key = "format", .set = set_format},
    {.key = "midr", .set = set_midr},
    {0},
};
