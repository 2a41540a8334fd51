// The export that gathers all that a trace needs into a folder.
#pragma once

#include "ext/export/export.h"

bool write_bundle(struct exporter *exporter);
