// ETM times. Each piece gets a start time, and these never fall within a stream; a piece's rows are
// interpolated between its timestamps and kept between its start and the next one. So time never runs
// backwards, whatever the timestamps say, and finding a moment takes a few probes instead of a scan.
#pragma once

#include "decoder/etm/builder.h"

// Whether timestamps can be put on the recording's clock. Check failed().
bool etm_has_clock(struct input *input);
bool etm_time_span(const struct stream *stream, size_t piece, struct window *span);
// Fills in the finished flow's `times`.
bool etm_set_times(const struct builder *builder);
