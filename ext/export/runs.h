// ETM trace as distinct runs, each from one taken branch, exception or gap to the next. Runs and their
// branches come from one decoding, and processes are added up on the workers, which the tables do not offer.
#pragma once

#include "decoder/etm/flow.h"
#include "ext/export/export.h"

struct run {
    struct location start, from, to; // `from` and `to` are as in etm_branch; without instructions, no start
    enum step_kind kind;
    uint64_t instructions, count;
};

// Obeys the export's process and time window.
bool export_each_run(struct exporter *exporter,
                     bool (*visit)(const struct exporter *exporter, const struct run *run, void *state),
                     void *state);
