#pragma once

// Both check and the decoder define fail().
#include "decoder/base/error.h"
#undef fail

#include <check.h>

TCase *base_tests(void);
TCase *tuple_tests(void);
TCase *format_tests(void);
