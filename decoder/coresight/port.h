// What a trace port (TPIU) sends: frames with sync words between them and within them.
#pragma once

#include "decoder/base/file.h"

// Appends the plain frames, as a memory buffer would hold them, to `spool`, and says where they lie.
bool port_capture_to_frames(const struct file *capture, struct file *spool, struct extent *frames);
