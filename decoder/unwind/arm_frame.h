// The registers of a 32-bit Arm frame while its code or its unwinding table is followed on paper: each is an
// operand in terms of what they held at the start.
#pragma once

#include "decoder/unwind/rule.h"

enum { ARM_REGISTER_COUNT = 16 };

// Where that has got to.
struct arm_frame {
    struct operand values[ARM_REGISTER_COUNT];
    // Where each register was first stored on the way. The real stack does not have that yet.
    struct operand stored_at[ARM_REGISTER_COUNT];
    uint64_t address;
    bool is_thumb;
};

static inline struct operand arm_add(struct operand value, int64_t amount) {
    bool is_plain = value.kind == OPERAND_SUM && !value.is_loaded;
    return is_plain ? sum_of(value.base, value.offset + amount) : (struct operand){0};
}

static inline void arm_move_stack(struct arm_frame *frame, int64_t amount) {
    frame->values[ARM_SP] = arm_add(frame->values[ARM_SP], amount);
}

void arm_load(struct arm_frame *frame, unsigned target, struct operand address);
// `mask` has a bit for each register.
void arm_pop(struct arm_frame *frame, unsigned mask);

enum arm_outcome {
    ARM_GOES_ON,
    ARM_RETURNED, // the pc has the return address
    ARM_IN_BODY,  // at a point where the function has all of its frame, as its table assumes
    ARM_LOST,
};

// arm_code.c: follows the code from the frame's address until it can say one of the last three.
enum arm_outcome arm_follow_code(struct arm_frame *frame, struct binary *binary);
