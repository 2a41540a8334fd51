#pragma once

#include <check.h>

TCase *base_tests(void);
TCase *tuple_tests(void);
TCase *format_tests(void);
