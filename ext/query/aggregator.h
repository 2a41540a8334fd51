// Collects tuples from several threads into one sorted store of distinct tuples.
#pragma once

#include "ext/query/tuples.h"

struct aggregator *aggregator_new(struct tuple_layout layout, struct worker_pool *workers,
                                  struct budget *budget);
// Each thread uses a `worker` number of its own.
bool aggregator_add(struct aggregator *aggregator, unsigned worker, const uint64_t *tuples, size_t count);
// Free `store` whatever this returns.
bool aggregator_finish(struct aggregator *aggregator, struct tuple_store *store);
void aggregator_free(struct aggregator *aggregator);
