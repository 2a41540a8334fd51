// The tables of ordinary samples.
#pragma once

#define SAMPLE_TABLES(X)                                                                                     \
    X(sample) X(sample_frame) X(sample_branch) X(sample_register) X(sample_counter) X(sample_field)
