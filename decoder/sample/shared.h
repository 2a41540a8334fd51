// What all batches of one recording's samples share.
#pragma once

#include "decoder/sample/sample.h"

// A cache of stacks that no thread is using. A batch has too few samples to warm one of its own.
struct spare_cache {
    struct call_stack_cache cache;
    struct spare_cache *next;
};

// The sample source's details of an input.
struct samples_shared {
    pthread_mutex_t lock; // for `spare_caches`
    struct spare_cache *spare_caches;
    struct once formats_read;
    struct tracepoint_formats *formats;
};

static inline struct samples_shared *shared_of(const struct sample_batch *batch) {
    return batch->batch.stream->input->source_details[SOURCE_SAMPLES];
}
