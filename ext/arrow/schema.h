// The Arrow schema of a selection's record batches.
#pragma once

#include "ext/arrow/abi.h"
#include "ext/arrow/selection.h"

bool schema_export(const struct arrow_selection *selection, struct ArrowSchema *schema);
