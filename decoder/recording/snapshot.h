// The state of reading an Arm snapshot directory, and the parts of that job.
#pragma once

#include "decoder/recording/builder.h"
#include "decoder/recording/ini_file.h"

// The files that have been read so far.
struct snapshot {
    struct recording *recording;
    const char *directory;
    struct map files_by_name;
    struct ini_file metadata;
    VECTOR(struct ini_file) devices;
};

// Opens a file within the snapshot's folder, once. NULL with `*why_not` set, or after a failure.
struct file *snapshot_file(struct snapshot *snapshot, const char *name, const char **why_not);
// Likewise, but notes a missing file as a diagnostic.
struct file *snapshot_data_file(struct snapshot *snapshot, const char *name);

bool snapshot_read_buffers(struct snapshot *snapshot);
bool snapshot_read_devices(struct snapshot *snapshot);
