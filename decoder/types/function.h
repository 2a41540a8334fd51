// The analysis of one function: its code, what DWARF says of its variables, and the flow of values.
#pragma once

#include "decoder/types/operation.h"
#include "decoder/types/value.h"

#define NO_INSTRUCTION UINT32_MAX
enum { MAX_SPILLS = 32, GENERAL_REGISTERS = 31 };

// One instruction of the function.
struct step {
    uint64_t address;
    struct operation operation;
    uint32_t block;           // plus one, if a basic block starts here
    bool never_returns;       // of a call
    bool has_callee;          // the next is known
    struct type *result_type; // of a call
    uint32_t hinted_registers;
    uint32_t hints[GENERAL_REGISTERS]; // indexes into the function's
};

// What a variable's location says that a register points to.
struct hint {
    struct value value; // unknown where variables contradict each other
    bool is_derived;    // the variable is the register plus a constant
};

// A variable that lives in the stack frame, from instruction `first` to before `end`.
struct frame_variable {
    struct type *type;
    int64_t offset;
    uint8_t base; // a register, or FRAME_BASE
    bool is_home; // it is there for all its life, so its address may have been taken
    uint32_t first, end;
};

enum { FRAME_BASE = REGISTER_COUNT, ENTRY_STACK_POINTER };

// A register's value that was stored in the frame.
struct spill {
    int64_t offset;
    struct value value;
};

// What is known before an instruction.
struct state {
    struct value registers[REGISTER_COUNT];
    struct spill spills[MAX_SPILLS];
    size_t spill_count;
};

enum { EDGE_FALLING, EDGE_TAKEN, EDGE_COUNT };

// Instructions that run one after the other.
struct basic_block {
    uint32_t first;
    bool is_reached, is_stale, has_direct_entry, is_switch_case;
    struct basic_block *successors[EDGE_COUNT];
    bool is_back_edge[EDGE_COUNT];
    struct {
        struct basic_block *parent;
        size_t next_edge;
        bool is_seen, is_done;
    } search;
    struct state state;
};

// It exists only while the function is analysed.
struct function {
    struct types *types;
    Dwarf_Die die;
    interval_vector ranges;
    VECTOR(struct step) steps; // by address
    uint32_t entry;
    VECTOR(struct hint) hints;
    VECTOR(struct frame_variable) frame_variables;
    uint8_t frame_base;          // a register, ENTRY_STACK_POINTER, or ZERO_REGISTER if it is not known
    int64_t lowest_stack_offset; // that the stack pointer reaches
    size_t work;                 // counts towards a limit
    VECTOR(struct basic_block) blocks;
    VECTOR(struct basic_block *) order; // each after all that it leads to, loops apart
    struct state at_switch;             // what all the indirect jumps agree on
    bool has_switch;
};

// function.c
// Adds the function's accesses to types->field_by_instruction.
bool function_analyse(struct types *types, Dwarf_Die *die);
void function_free(struct function *function);
// The first instruction at or after the address.
uint32_t function_step_from(const struct function *function, uint64_t address);
// NO_INSTRUCTION if the function has none there.
uint32_t function_step_at(const struct function *function, uint64_t address);
// False once the function has taken more work than any real one needs.
bool function_spend(struct function *function, size_t work);

// variables.c
bool function_read_variables(struct function *function);

// execute.c
void state_apply_hints(struct function *function, struct state *state, uint32_t step);
void state_execute(struct function *function, struct state *state, uint32_t step);
// The field that the instruction, which is an access, touches. NULL if that is not known.
const struct data_field *state_field(struct function *function, const struct state *state, uint32_t step);

// basic_blocks.c
bool function_find_blocks(struct function *function);

// flow.c: finds each block's state. False if that takes too much work, and on failure.
bool function_follow_flow(struct function *function);
