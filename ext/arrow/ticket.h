// Hands a connection's trace to code that calls the extension directly. SQL gets a number and never a
// pointer, so no statement can forge one.
#pragma once

#include "decoder/trace/trace.h"

// Keeps a reference to the trace. Of tickets that nobody claims, only the last few hundred are kept.
int64_t ticket_issue_for(const void *owner, struct trace *trace);
// Drops those that are still unclaimed.
void ticket_revoke_all(const void *owner);
// Gives that reference away, once.
struct trace *ticket_claim(int64_t ticket);
