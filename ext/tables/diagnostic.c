#include "decoder/trace/diagnose.h"
#include "ext/tables/common.h"

#define TEXTS note_text_of(row->kind)

static struct cell percentage_of(const struct note *note, const struct input *input) {
    const char *unit = note_text_of(note->kind)->unit;
    uint64_t total = input->diagnosis.row_count;
    if (!unit || strcmp(unit, "rows") != 0 || !total)
        return NO_VALUE;
    return word((200 * note->amount + total) / (2 * total));
}

static bool write_message(const struct note *note, const struct input *input, byte_vector *message) {
    if (!bytes_format(message, "%s%s%s", note_text_of(note->kind)->message, *note->subject ? ": " : "",
                      note->subject))
        return false;
    struct cell share = percentage_of(note, input);
    if (!share.present)
        return true;
    return share.value ? bytes_format(message, " (%d%% of rows)", (int)share.value)
                       : bytes_format(message, " (under 1%% of rows)");
}

static const char *advice_for(const struct note_text *texts, const struct recording *recording) {
    if (recording->container == CONTAINER_SIMPLEPERF && texts->for_simpleperf)
        return texts->for_simpleperf;
    if (!recording->has_processes && texts->for_snapshot)
        return texts->for_snapshot;
    return texts->advice;
}

#define ROW const struct note *row = INPUT->diagnosis.list.items[index]
// clang-format off
#define COLUMNS(X) \
    X(severity, TEXT, 0, text(TEXTS->severity), "error (rows are missing), warning or info") \
    X(kind, TEXT, 0, text(TEXTS->kind), "such as lost_records, overflow, no_sync or no_code") \
    X(message, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_message(row, INPUT, &batch->scratch)), "what happened") \
    X(subject, TEXT, 0, WHEN(*row->subject, text(row->subject)), \
      "the binary, record type or other thing concerned") \
    X(amount, INTEGER, 0, integer_if(TEXTS->unit && row->amount, (int64_t)row->amount), "how much") \
    X(unit, TEXT, 0, WHEN(row->amount, text(TEXTS->unit)), "what amount counts") \
    X(cpu, INTEGER, 0, known(row->cpu), "CPU number") \
    X(file_offset, INTEGER, 0, integer_if(row->offset != NO_OFFSET, (int64_t)row->offset), \
      "where it first occurs") \
    X(advice, TEXT, 0, text(advice_for(TEXTS, INPUT->recording)), "what to do") \
    FILE_COLUMN(X, INPUT->recording) \
    X(share, INTEGER, 0, percentage_of(row, INPUT), \
      "where the unit is rows: their percentage of the recording's samples, SPE records and ETM branches")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    struct input *input = list_input(list);
    list->batch.count = input && input_diagnose(input) ? input->diagnosis.list.count : 0;
    return input != NULL;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table diagnostic_table = {
    .name = "diagnostic",
    .description = "one row per kind of loss or doubt; the first query decodes the whole trace",
    TABLE_COLUMNS(columns),
    .open = open,
};
