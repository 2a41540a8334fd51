// Writes a plan as text and reads it back.
#include "ext/sqlite/plan.h"

static const char *const delivery_names[] = {[DELIVER_ANY] = "scan",
                                             [DELIVER_BY_ID] = "by_id",
                                             [DELIVER_BY_TIME] = "by_time",
                                             [DELIVER_SORTED] = "sorted"};

char *plan_format(const struct plan *plan) {
    const struct ordering *ordering = &plan->ordering;
    const struct parameter_plan *parameters = &plan->parameters;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "%s used:%llx", delivery_names[ordering->delivery],
                        (unsigned long long)plan->used);
    sqlite3_str_appendf(text, " given:%x:%x:%x:%x", parameters->given, parameters->positional,
                        parameters->literal, parameters->used_but_not_given);
    for (const struct order_key *key = ordering->keys; key < ordering->keys + ordering->count; key++)
        sqlite3_str_appendf(text, " by:%d:%d", key->column, key->descending);
    for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        sqlite3_str_appendf(text, " test:%d:%d:%d:%d", term->column, term->operator_code, term->is_literal,
                            term->is_exact);
    return sqlite3_str_finish(text);
}

// The number after the next colon.
static uint64_t take_number(const char **text, int base) {
    char *end;
    uint64_t number = strtoull(strchr(*text, ':') + 1, &end, base);
    *text = end;
    return number;
}

void plan_parse(const char *text, struct plan *plan) {
    struct ordering *ordering = &plan->ordering;
    ordering->count = plan->term_count = 0;
    ordering->delivery = DELIVER_ANY;
    while (!starts_with(text, delivery_names[ordering->delivery]))
        ordering->delivery++;
    plan->used = take_number(&text, 16);
    plan->parameters.given = (unsigned)take_number(&text, 16);
    plan->parameters.positional = (unsigned)take_number(&text, 16);
    plan->parameters.literal = (unsigned)take_number(&text, 16);
    plan->parameters.used_but_not_given = (unsigned)take_number(&text, 16);
    while (starts_with(text, " by:")) {
        struct order_key *key = &ordering->keys[ordering->count++];
        key->column = (int)take_number(&text, 10);
        key->descending = take_number(&text, 10);
    }
    while (*text) {
        struct term *term = &plan->terms[plan->term_count++];
        term->column = (int)take_number(&text, 10);
        term->operator_code = (int)take_number(&text, 10);
        term->is_literal = take_number(&text, 10);
        term->is_exact = take_number(&text, 10);
    }
}
