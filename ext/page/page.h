// The `html` export: one self-contained page about a recording.
#pragma once

#include "ext/export/export.h"

bool write_html(struct exporter *exporter);
