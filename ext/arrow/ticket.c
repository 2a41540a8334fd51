#include "ext/arrow/ticket.h"

enum { KEPT_TICKETS = 256 };

// A trace that waits to be claimed.
struct parked_trace {
    int64_t ticket;
    const void *owner;
    struct trace *trace;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct parked_trace parked[KEPT_TICKETS];
static int64_t last_ticket;

int64_t ticket_issue_for(const void *owner, struct trace *trace) {
    pthread_mutex_lock(&lock);
    int64_t ticket = ++last_ticket;
    struct parked_trace *slot = &parked[ticket % KEPT_TICKETS];
    struct trace *unclaimed = slot->trace;
    *slot = (struct parked_trace){.ticket = ticket, .owner = owner, .trace = trace_retain(trace)};
    pthread_mutex_unlock(&lock);
    trace_release(unclaimed);
    return ticket;
}

void ticket_revoke_all(const void *owner) {
    pthread_mutex_lock(&lock);
    for (struct parked_trace *slot = parked; slot < parked + KEPT_TICKETS; slot++) {
        if (slot->owner == owner) {
            trace_release(slot->trace);
            *slot = (struct parked_trace){0};
        }
    }
    pthread_mutex_unlock(&lock);
}

struct trace *ticket_claim(int64_t ticket) {
    struct trace *trace = NULL;
    pthread_mutex_lock(&lock);
    struct parked_trace *slot = &parked[(uint64_t)ticket % KEPT_TICKETS];
    if (slot->ticket == ticket) {
        trace = slot->trace;
        slot->trace = NULL;
    }
    pthread_mutex_unlock(&lock);
    if (!trace)
        fail("the connection has loaded another copy of armtrace; use armtrace.connect or armtrace.load");
    return trace;
}
