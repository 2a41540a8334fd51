// The tables of CoreSight trace.
#pragma once

// clang-format off
#define ETM_TABLES(X) \
    X(etm_branch) X(etm_range) X(etm_instruction) X(etm_call) X(etm_edge) X(etm_block) X(etm_packet) \
    X(software_trace) X(trace_block)
// clang-format on
