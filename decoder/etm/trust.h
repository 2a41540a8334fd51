// Without a build id, only the trace can show that a file is not the one that ran, and wrong code fits it by
// chance for a few branches at a time. So one contradiction puts such a file out of use for the whole
// recording. A survey of all pieces finds those before any row from such a file is given, so rows do not
// depend on what was read before.
#pragma once

#include "decoder/etm/builder.h"

// Adds the view's file to `builder->contradicted`, unless something vouches for it. `view` may be NULL.
void trust_blame(struct builder *builder, const struct code_view *view);
// Runs the survey if it is likely to be needed, while the workers are still free to share it.
bool trust_prepare(struct input *input);
// Whether the view's code must not be followed. The first call for an input may run the survey.
bool trust_is_lost(struct builder *builder, const struct code_view *view);

// decode.c: adds the files that one piece contradicts.
bool etm_survey_piece(const struct stream *stream, size_t piece, file_vector *contradicted);
