// SQL functions for summing up and drawing numbers.
#include "ext/sqlite/registry.h"

#include <math.h>

enum { DEFAULT_BAR_WIDTH = 20, MAX_BAR_WIDTH = 1000, EIGHTHS = 8, FEW_OBSERVATIONS = 1024 };

// A value, and how often it was seen.
struct observation {
    double value, weight;
};

// The state of one armtrace_percentile.
struct distribution {
    VECTOR(struct observation) observations;
    double percent, weight;
};

static bool has_null(int count, sqlite3_value **arguments) {
    for (int i = 0; i < count; i++)
        if (sqlite3_value_type(arguments[i]) == SQLITE_NULL)
            return true;
    return false;
}

static int compare_observations(const void *a, const void *b) {
    return COMPARE(((const struct observation *)a)->value, ((const struct observation *)b)->value);
}

// Latencies repeat, so merging equal values keeps a whole trace's worth small.
static bool make_room(struct distribution *distribution) {
    __auto_type list = &distribution->observations;
    if (list->count < list->capacity || list->count < FEW_OBSERVATIONS)
        return true;
    vector_sort(list, compare_observations);
    size_t distinct = 1;
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i].value == list->items[distinct - 1].value)
            list->items[distinct - 1].weight += list->items[i].weight;
        else
            list->items[distinct++] = list->items[i];
    list->count = distinct;
    return vector_reserve(list, distinct);
}

static bool observe(struct distribution *distribution, int count, sqlite3_value **arguments) {
    double value, percent;
    sqlite3_int64 weight = 1;
    if (!real_argument(arguments[1], "the percentile", &percent))
        return false;
    if (percent < 0 || percent > 100 || (distribution->weight > 0 && percent != distribution->percent))
        return fail("the percentile must be from 0 to 100, and the same in every row");
    distribution->percent = percent;
    if (has_null(count, arguments))
        return true;
    if (!real_argument(arguments[0], "a value of armtrace_percentile", &value) ||
        (count > 2 && !integer_argument(arguments[2], "a count", &weight)))
        return false;
    if (weight <= 0)
        return weight == 0 || fail("a count must not be negative");
    distribution->weight += (double)weight;
    return make_room(distribution) &&
           vector_push(&distribution->observations,
                       (struct observation){.value = value, .weight = (double)weight});
}

static void percentile_step(sqlite3_context *context, int count, sqlite3_value **arguments) {
    struct distribution *distribution = sqlite3_aggregate_context(context, sizeof *distribution);
    if (!distribution || !observe(distribution, count, arguments))
        report_to_function(context);
}

// Ranks count from 0.
static double value_at(const struct distribution *distribution, double rank) {
    double passed = 0;
    FOR_EACH (observation, &distribution->observations) {
        passed += observation->weight;
        if (passed > rank)
            return observation->value;
    }
    return vector_last(&distribution->observations)->value;
}

// Interpolates between ranks, as percentile() does in newer versions of SQLite.
static void percentile_final(sqlite3_context *context) {
    struct distribution *distribution = sqlite3_aggregate_context(context, 0);
    if (!distribution || !distribution->observations.count)
        return;
    vector_sort(&distribution->observations, compare_observations);
    double rank = distribution->percent * (distribution->weight - 1) / 100, below = floor(rank);
    double low = value_at(distribution, below), high = value_at(distribution, ceil(rank));
    sqlite3_result_double(context, low + (high - low) * (rank - below));
    vector_free(&distribution->observations);
}

static bool draw_bar(sqlite3_context *context, int count, sqlite3_value **arguments) {
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    double value, full;
    sqlite3_int64 width = DEFAULT_BAR_WIDTH;
    if (!real_argument(arguments[0], "a bar's value", &value) ||
        !real_argument(arguments[1], "a bar's maximum", &full) ||
        (count > 2 && !integer_argument(arguments[2], "a bar's width", &width)))
        return false;
    if (width < 1 || width > MAX_BAR_WIDTH)
        return fail("a bar's width must be from 1 to %d", MAX_BAR_WIDTH);
    char bar[MAX_BAR_WIDTH * sizeof "█"] = "", *end = bar;
    double fraction = value > 0 && full > 0 ? MIN(value / full, 1) : 0;
    for (long left = lround(fraction * (double)width * EIGHTHS); left > 0; left -= EIGHTHS)
        end = stpcpy(end, blocks[MIN(left, EIGHTHS)]);
    sqlite3_result_text(context, bar, -1, SQLITE_TRANSIENT);
    return true;
}

static void bar(sqlite3_context *context, int count, sqlite3_value **arguments) {
    if (!has_null(count, arguments) && !draw_bar(context, count, arguments))
        report_to_function(context);
}

int register_report_functions(struct session *session) {
    int status = SQLITE_OK;
    for (int count = 2; status == SQLITE_OK && count <= 3; count++) {
        status = sqlite3_create_function(session->connection, "armtrace_bar", count, PURE_FUNCTION, NULL, bar,
                                         NULL, NULL);
        if (status == SQLITE_OK)
            status = sqlite3_create_function(session->connection, "armtrace_percentile", count, PURE_FUNCTION,
                                             NULL, NULL, percentile_step, percentile_final);
    }
    return status;
}
