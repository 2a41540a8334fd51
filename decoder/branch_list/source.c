// A branch list as a source of rows: one stream, without times.
#include "decoder/branch_list/branch_list.h"

const struct branch_list *branch_list_of(const struct input *input) {
    return input->source_details[SOURCE_BRANCH_LIST];
}

static bool is_in(const struct recording *recording) {
    return recording->branch_list.file;
}

static bool read_mappings(struct input *input) {
    struct branch_list *list = NEW(struct branch_list);
    input->source_details[SOURCE_BRANCH_LIST] = list;
    return list && branch_list_read(list, input->recording, input->options->memory);
}

static bool plan(struct input *input) {
    struct stream stream = {.input = input,
                            .cpu = UNKNOWN_ID,
                            .tid = UNKNOWN_ID,
                            .piece_count = branch_list_of(input)->groups.count};
    return vector_push(&input->streams[SOURCE_BRANCH_LIST], stream);
}

static void release(struct input *input) {
    struct branch_list *list = input->source_details[SOURCE_BRANCH_LIST];
    if (!list)
        return;
    vector_free(&list->paths);
    vector_free(&list->groups);
    free(list);
}

static bool is_in_time_order(const struct stream *stream) {
    (void)stream;
    return true;
}

static bool time_span(const struct stream *stream, size_t piece, struct window *span) {
    (void)stream, (void)piece;
    *span = (struct window){.since = MOMENT_FIRST, .until = MOMENT_FIRST};
    return true;
}

const struct source branch_list_source = {
    .kind = SOURCE_BRANCH_LIST,
    .name = "branch list",
    .how_to_record = "simpleperf record -e cs-etm --decode-etm",
    .is_in = is_in,
    .read_mappings = read_mappings,
    .plan = plan,
    .release = release,
    .is_in_time_order = is_in_time_order,
    .time_span = time_span,
    .decode = branch_list_decode,
};
