#include "decoder/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

static bool set_index(struct options *options, const char *key, const char *value) {
    options->input.index = option_path(options, key, value, PATH_ANY);
    return options->input.index != NULL;
}

// The index of the word that the first `length` bytes spell; -1 if there is none. The list ends with NULL.
static int word_index(const char *text, size_t length, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return i;
    return -1;
}

// Decimal, or hexadecimal with 0x.
static bool read_number(const char *text, uint64_t most, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0 && *number <= most;
}

static bool set_decoder(struct options *options, const char *key, const char *value) {
    int index = word_index(value, strlen(value), (const char *const[]){"auto", "opencsd", NULL});
    options->input.force_opencsd = index == 1;
    return index >= 0 || fail("%s=%s: expected opencsd or auto", key, value);
}

static bool set_format(struct options *options, const char *key, const char *value) {
    static const char *const names[] = {"auto", "spe", "coresight", "tpiu", "raw", NULL};
    int index = word_index(value, strlen(value), names);
    if (index < 0)
        return fail("%s=%s: expected spe, coresight, tpiu, raw or auto", key, value);
    options->input.format = (enum input_format)index;
    return true;
}

static bool read_trace_id(const char *key, const char *value, const char *text, uint8_t *id) {
    uint64_t number;
    if (!read_number(text, MAX_TRACE_ID, &number) || number == 0)
        return fail("%s=%s: expected a trace ID from 0x01 to 0x%02x", key, value, MAX_TRACE_ID);
    *id = (uint8_t)number;
    return true;
}

static bool set_protocol(struct options *options, const char *key, const char *value) {
    const char *names[PROTOCOL_COUNT + 1] = {0};
    for (enum protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        names[protocol] = protocol_name(protocol);
    size_t length = strcspn(value, "@");
    int index = word_index(value, length, names);
    if (index < 0)
        return fail("%s=%s: expected etm4, ete, etm3, ptm, stm or itm, perhaps with @TRACE_ID", key, value);
    uint8_t id = 0;
    if (value[length] && !read_trace_id(key, value, value + length + 1, &id))
        return false;
    if (options->input.protocols[id].is_given)
        return fail("%s=%s: the protocol is given twice; name each source, as in %s=stm@0x20", key, value,
                    key);
    options->input.protocols[id] =
        (struct protocol_choice){.is_given = true, .protocol = (enum protocol)index};
    options->input.bare_key = key;
    return true;
}

static bool set_trace_id(struct options *options, const char *key, const char *value) {
    struct input_options *input = &options->input;
    uint8_t id;
    if (!read_trace_id(key, value, value, &id))
        return false;
    if (memchr(input->trace_ids, id, input->trace_id_count))
        return fail("%s=%s is given twice", key, value);
    input->trace_ids[input->trace_id_count++] = id;
    input->bare_key = key;
    return true;
}

static bool set_register(struct options *options, const char *key, const char *value) {
    struct input_options *input = &options->input;
    size_t length = strcspn(value, "=");
    uint64_t number;
    if (!value[length] || !read_number(value + length + 1, UINT32_MAX, &number))
        return fail("%s=%s: expected a name and a 32-bit value, such as TRCIDR2=0x488", key, value);
    if (input->register_count == MAX_REGISTER_SETTINGS)
        return fail("%s=%s: more than the limit of %d registers", key, value, MAX_REGISTER_SETTINGS);
    const char *name = arena_text(&options->arena, value, length);
    if (!name)
        return false;
    for (size_t i = 0; i < input->register_count; i++)
        if (strcasecmp(input->registers[i].name, name) == 0)
            return fail("%s=%s: the register is given twice", key, value);
    input->registers[input->register_count++] =
        (struct register_setting){.name = name, .value = (uint32_t)number};
    input->bare_key = key;
    return true;
}

static bool set_profile(struct options *options, const char *key, const char *value) {
    int index = word_index(value, strlen(value), (const char *const[]){"A", "R", "M", NULL});
    if (index < 0)
        return fail("%s=%s: expected A, R or M", key, value);
    options->input.profile = "ARM"[index];
    options->input.bare_key = key;
    return true;
}

static bool set_timestamp_hz(struct options *options, const char *key, const char *value) {
    if (!read_number(value, UINT64_MAX, &options->input.timestamp_hz) || options->input.timestamp_hz == 0)
        return fail("%s=%s: expected the timestamp counter's ticks per second, such as 25000000", key, value);
    return true;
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
    {.key = "protocol", .set = set_protocol, .is_repeatable = true},
    {.key = "trace_id", .set = set_trace_id, .is_repeatable = true},
    {.key = "register", .set = set_register, .is_repeatable = true},
    {.key = "profile", .set = set_profile},
    {.key = "timestamp_hz", .set = set_timestamp_hz},
    {0},
};
