// Executed instructions as text. Each is disassembled once and kept, so that rows can be grouped by it.
#pragma once

#include "decoder/etm/flow.h"

struct disassembly *disassembly_new(void);
void disassembly_free(struct disassembly *disassembly);
// The text lasts as long as the trace. NULL if the bytes are missing or no instruction, and on failure.
const char *instruction_text(const struct flow *flow, struct instruction instruction);
