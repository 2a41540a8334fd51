// What this machine can supply for a recording that was made on it.
#pragma once

#include "decoder/recording/recording.h"

// NULL if the recording does not map the kernel.
const struct mapped_file *recorded_kernel(const struct recording *recording);
// By the kernel's build id or, where none was recorded, by the host's name, the release and the architecture.
bool ran_this_kernel(const struct recording *recording);
// False also when the recording does not say.
bool is_from_other_host(const struct recording *recording);
// A temporary copy of this process's vdso. NULL if it has none, and on failure.
struct file *copy_own_vdso(void);
