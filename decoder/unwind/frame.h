// The frames of a call chain, however they were found.
#pragma once

#include "decoder/base/vector.h"

enum frame_origin {
    FRAME_RECORDED,
    FRAME_REGISTERS, // where the thread was interrupted
    FRAME_UNWIND_TABLE,
    FRAME_POINTER,
    FRAME_LINK_REGISTER,
    FRAME_SIGNAL_CONTEXT,
    FRAME_BRANCH_STACK,
};

// FRAME_RUNTIME is what Android's runtime puts between Java methods.
enum frame_kind { FRAME_NATIVE, FRAME_INTERPRETED, FRAME_JIT, FRAME_RUNTIME };

// Why a chain has no more frames.
enum chain_end {
    CHAIN_AS_RECORDED, // the kernel and the recorder do not say
    CHAIN_COMPLETE,
    CHAIN_DUMP_ENDED,
    CHAIN_NO_BINARY,
    CHAIN_NO_RULE,
};

// One frame. A return address lies after its call, and so perhaps in the next function or on the next line.
struct frame {
    uint64_t address;
    uint8_t mode;   // enum cpu_mode
    uint8_t origin; // enum frame_origin
    uint8_t kind;   // enum frame_kind, once it has been worked out
    bool is_return_address;
};

// Innermost first.
typedef VECTOR(struct frame) frame_vector;

// An address in the instruction that the frame stands for.
static inline uint64_t frame_instruction(struct frame frame) {
    return frame.address - frame.is_return_address;
}
