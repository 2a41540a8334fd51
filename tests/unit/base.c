#include "decoder/base/file.h"
#include "decoder/base/intervals.h"
#include "decoder/base/map.h"
#include "decoder/base/pipeline.h"
#include "decoder/base/printable.h"
#include "decoder/base/reader.h"
#include "tests/unit/suites.h"

START_TEST(a_reader_stops_at_its_end) {
    struct reader reader = reader_of("\x01\x02\x03\x04\x05", 5);
    ck_assert_uint_eq(read_u32(&reader), 0x04030201);
    ck_assert(!reader.overrun);
    ck_assert_ptr_null(read_array(&reader, (uint64_t)1 << 61, 8));
    ck_assert(reader.overrun);
    ck_assert_uint_eq(read_u16(&reader), 0);
}

START_TEST(paths_stay_under_their_root) {
    const char *cases[][2] = {
        {"/a/./b//c", "r/a/b/c"}, {"../../etc/x", "r/etc/x"}, {"a/b/../../../c", "r/c"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *joined = path_under("r", cases[i][0]);
        ck_assert_str_eq(joined, cases[i][1]);
        free(joined);
    }
}

START_TEST(messages_lose_control_sequences_and_keep_letters) {
    char text[] = "\x1b[2J \xc2\x9b \x9b \xc5\x9b";
    make_printable(text);
    ck_assert_str_eq(text, "?[2J ?? ? \xc5\x9b");
}

static uint32_t innermost_by_search(const struct interval *ranges, size_t count, uint64_t address) {
    const struct interval *best = NULL;
    for (const struct interval *range = ranges; range < ranges + count; range++)
        if (address >= range->start && address < range->end &&
            (!best || range->start > best->start || (range->start == best->start && range->end <= best->end)))
            best = range;
    return best ? best->value : NO_INTERVAL;
}

START_TEST(intervals_agree_with_a_linear_search) {
    struct interval ranges[60];
    interval_vector copy = {0};
    for (uint32_t i = 0; i < COUNT_OF(ranges); i++) {
        uint64_t start = hash_mix((uint64_t)_i << 32, i) % 1000;
        ranges[i] = (struct interval){start, start + hash_mix(start, i) % 50, i};
        ck_assert(vector_push(&copy, ranges[i]));
    }
    struct intervals intervals = {0};
    ck_assert(intervals_build(&intervals, &copy));
    for (uint64_t address = 0; address < 1100; address++)
        ck_assert_uint_eq(intervals_find(&intervals, address),
                          innermost_by_search(ranges, COUNT_OF(ranges), address));
    intervals_free(&intervals);
    vector_free(&copy);
}

enum { FAILING_TASK = 700 };

static enum task_plan plan_number(void *context, void *task) {
    *(size_t *)task = (*(size_t *)context)++;
    return TASK_TO_RUN;
}

static bool square(void *context, void *task, unsigned worker) {
    (void)context, (void)worker;
    size_t *number = task;
    if (*number == FAILING_TASK)
        return error_result(error_record(ERROR_GENERAL, "task %zu", *number));
    *number *= *number;
    return true;
}

START_TEST(a_pipeline_keeps_order_and_passes_on_a_failure) {
    size_t planned = 0, count = 0;
    struct worker_pool *pool = worker_pool_new(4);
    struct pipeline *pipeline = pipeline_new((struct job){.pool = pool,
                                                          .context = &planned,
                                                          .task_size = sizeof(size_t),
                                                          .per_thread = 2,
                                                          .plan = plan_number,
                                                          .run = square});
    for (size_t *result; (result = pipeline_next(pipeline)); count++)
        ck_assert_uint_eq(*result, count * count);
    pipeline_free(pipeline);
    worker_pool_free(pool);
    struct error error;
    error_take(&error);
    ck_assert_str_eq(error.message, "task 700");
    ck_assert_uint_le(count, FAILING_TASK);
    ck_assert_uint_le(planned, count + 8);
}

TCase *base_tests(void) {
    TCase *tests = tcase_create("base");
    tcase_add_test(tests, a_reader_stops_at_its_end);
    tcase_add_test(tests, paths_stay_under_their_root);
    tcase_add_test(tests, messages_lose_control_sequences_and_keep_letters);
    tcase_add_loop_test(tests, intervals_agree_with_a_linear_search, 0, 3);
    tcase_add_test(tests, a_pipeline_keeps_order_and_passes_on_a_failure);
    return tests;
}
