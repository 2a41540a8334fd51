#include "ext/tables/common.h"

#define ROW const struct thread *row = INPUT->processes.threads.items[index]
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, known(row->pid), "process") \
    X(tid, INTEGER, 0, known(row->tid), "thread") \
    X(comm, TEXT, 0, text(row->name), "its name") \
    X(parent_tid, INTEGER, 0, known(row->parent_tid), "the thread that created it") \
    X(start_ns, INTEGER, 0, lifetime_bound(INPUT->recording, row->born, MOMENT_FIRST), \
      "since when it had the name; the smallest integer if before the recording") \
    X(end_ns, INTEGER, 0, lifetime_bound(INPUT->recording, MIN(row->died, row->exited), MOMENT_LAST), \
      "until it was renamed or ended; else the largest integer") \
    FILE_COLUMN(X, INPUT->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    const struct input *input = list_input(list);
    list->batch.count = input ? input->processes.threads.count : 0;
    return input != NULL;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table thread_table = {
    .name = "thread",
    .description = "one row per thread, for as long as it kept one name",
    TABLE_COLUMNS(columns),
    .open = open,
};
