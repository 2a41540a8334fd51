// Code that the user, and not the recording, says was there.
#pragma once

#include "decoder/recording/recording.h"

// Maps the files of the option image=, and the functions of the JIT maps that simpleperf stores, and lays out
// the memory dumps that are ELF files. Call it before the recording's processes are built.
bool recording_add_images(struct recording *recording, const struct options *options);
