// One instruction as text, through LLVM's disassembler, which is optional and loaded on first use.
#pragma once

#include "decoder/symbols/code.h"

enum isa { ISA_A64, ISA_A32, ISA_T32, ISA_X86, ISA_X86_64 };
enum { DISASSEMBLY_SIZE = 160, MAX_INSTRUCTION_SIZE = 16 };

const char *isa_name(enum isa isa);
// Branch targets are printed as absolute addresses, taking the instruction to be at `address`. Returns the
// instruction's size: 0 on failure, and when the bytes are no instruction.
size_t disassemble(enum isa isa, const uint8_t *bytes, size_t size, uint64_t address,
                   char text[DISASSEMBLY_SIZE]);
// By the located binary's machine and, on 32-bit Arm, its symbols.
enum isa isa_at(struct location location);
bool disassemble_location(struct location location, char text[DISASSEMBLY_SIZE]);
