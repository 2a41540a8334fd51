#include "ext/sqlite/cursor_memory.h"

void cursor_memory_open(struct cursor_memory *memory, struct session *session, const sqlite3_vtab *table,
                        void (*clear)(struct plan_memory *plan)) {
    *memory = (struct cursor_memory){.session = session, .table = table, .clear = clear};
    session->newest_cursor = memory;
    session_enter(session);
}

void cursor_memory_close(struct cursor_memory *memory) {
    struct cursor_memory *heir = memory->session->newest_cursor;
    memory->session->newest_cursor = NULL;
    if (heir && heir != memory && heir->table == memory->table) {
        heir->plans = memory->plans;
        memory->plans = NULL;
    }
    while (memory->plans) {
        struct plan_memory *plan = memory->plans;
        memory->plans = plan->next;
        memory->clear(plan);
        free(plan);
    }
    session_leave(memory->session);
}

void *cursor_memory_for(struct cursor_memory *memory, int serial, size_t size) {
    memory->session->newest_cursor = NULL;
    for (struct plan_memory *plan = memory->plans; plan; plan = plan->next)
        if (plan->serial == serial)
            return plan;
    struct plan_memory *plan = allocate(1, size);
    if (!plan)
        return NULL;
    *plan = (struct plan_memory){.serial = serial, .next = memory->plans};
    memory->plans = plan;
    memory->session->traces.epoch++;
    return plan;
}
