// The kinds of trace. trace.c lists the source of each.
#pragma once

enum source_kind { SOURCE_ETM, SOURCE_SPE, SOURCE_SAMPLES, SOURCE_BRANCH_LIST, SOURCE_COUNT };
