#include "ext/tables/common.h"

static struct cell name_at(const struct input *input, int32_t tid, int64_t moment) {
    const struct thread *thread = tid >= 0 ? thread_at(&input->processes, tid, moment) : NULL;
    return WHEN(thread, text(thread->name));
}

#define ROW const struct task_switch *row = *LIST_ROW(const struct task_switch *)
// clang-format off
#define COLUMNS(X) \
    X(time_ns, INTEGER, 0, integer_if(INPUT->recording->timed && row->moment != MOMENT_FIRST, row->moment), \
      "time on the recording's clock") \
    X(cpu, INTEGER, 0, known(row->cpu), "CPU number") \
    X(pid, INTEGER, 0, known(row->pid), "process") \
    X(tid, INTEGER, 0, known(row->tid), "the thread that arrives or leaves") \
    X(comm, TEXT, 0, name_at(INPUT, row->tid, row->moment), "its name at that time") \
    X(direction, TEXT, 0, text(row->kind == SWITCH_OUT ? "out" : "in"), "in or out") \
    X(preempted, INTEGER, 0, integer_if(row->kind == SWITCH_OUT, row->preempted), \
      "1 if it left while it could still run") \
    X(other_pid, INTEGER, 0, known(row->other_pid), \
      "in a system-wide recording, the process before or after it") \
    X(other_tid, INTEGER, 0, known(row->other_tid), "likewise, the thread") \
    FILE_COLUMN(X, INPUT->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    const struct input *input = list_input(list);
    if (input)
        FOR_EACH (entry, &input->recording->switches)
            if (entry->kind != SWITCH_TRACE_START && !list_add(list, (const struct task_switch *){entry}))
                return false;
    return input != NULL;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table context_switch_table = {
    .name = "context_switch",
    .description = "one row per arrival on, or departure from, a CPU",
    TABLE_COLUMNS(columns),
    .open = open,
};
