#include "decoder/etm/off_cpu.h"

#include "decoder/etm/layout.h"

static int compare_absences(const void *left, const void *right) {
    const struct absence *a = left, *b = right;
    if (a->tid != b->tid)
        return COMPARE(a->tid, b->tid);
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(b->leaves, a->leaves);
}

static bool list_absences(void *subject) {
    struct etm_layout *layout = subject;
    __auto_type absences = &layout->absences;
    absences->count = 0;
    FOR_EACH (entry, &layout->input->recording->switches) {
        struct absence absence = {
            .moment = entry->moment, .tid = entry->tid, .leaves = entry->kind == SWITCH_OUT};
        if (entry->kind != SWITCH_TRACE_START && !vector_push(absences, absence))
            return false;
    }
    vector_sort(absences, compare_absences);
    for (size_t i = 1; i < absences->count; i++) {
        const struct absence *before = &absences->items[i - 1];
        if (before->tid != absences->items[i].tid)
            continue;
        uint64_t away = before->leaves ? (uint64_t)absences->items[i].moment - (uint64_t)before->moment : 0;
        absences->items[i].total = before->total + away;
    }
    return true;
}

static uint64_t total_until(const struct etm_layout *layout, int32_t tid, int64_t moment) {
    const struct absence *absences = layout->absences.items;
    size_t after =
        PARTITION_POINT(i, 0, layout->absences.count,
                        absences[i].tid < tid || (absences[i].tid == tid && absences[i].moment <= moment));
    if (after == 0 || absences[after - 1].tid != tid)
        return 0;
    const struct absence *last = &absences[after - 1];
    return last->total + (last->leaves ? (uint64_t)moment - (uint64_t)last->moment : 0);
}

bool time_off_cpu(struct input *input, int32_t tid, struct window window, int64_t *time) {
    struct etm_layout *layout = etm_layout_of(input);
    if (tid <= 0 || !input->recording->timed || !run_once(&layout->absences_listed, list_absences, layout))
        return false;
    *time = (int64_t)(total_until(layout, tid, window.until) - total_until(layout, tid, window.since));
    return layout->absences.count > 0;
}
