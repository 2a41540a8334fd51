// A summary's measures that derive from its carrier, such as a count for each event. The workers only tell
// the carrier's values apart, which costs one key where the measures would cost dozens of sums.
#pragma once

#include "ext/query/row_source.h"

// `rows` are sorted tuples of `view`, whose last key is the table's carrier. Merges those that differ only in
// that key, and gives them the derived measures. Takes over `rows`, which is NULL after a failure.
struct row_source *derive_measures(const struct table *table, const struct tuple_view *view,
                                   struct row_source *rows);
