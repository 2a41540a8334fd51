// JSON that can stand inside a script of an HTML page or an SVG file.
#pragma once

#include "decoder/base/text.h"

// Text past about a kilobyte is cut, which bounds what a page can weigh. NULL gives null.
bool json_text(byte_vector *json, const char *text);
bool json_whole_text(byte_vector *json, const char *text);
// A function's name or, where its short form differs, [short, full].
bool json_function(byte_vector *json, const char *name);
// Adds a comma, unless a list or an object has only just begun.
bool json_separate(byte_vector *json);
