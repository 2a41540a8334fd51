#include "ext/tables/sample_common.h"

// A caller's frame is looked up within its call, but its addresses are shown as they were recorded.
#define PLACE sample_frame_place(SAMPLES, OWNER, row->frame)

static struct cell as_recorded(struct cell address, const struct sample_part *row) {
    return WHEN(address.present, word((uint64_t)address.value + row->frame.is_return_address));
}

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(depth, INTEGER, 0, integer(row->index), "0 for the innermost frame") \
    X(mode, TEXT, 0, text(cpu_mode_name(row->frame.mode)), "as in sample") \
    X(pc, INTEGER, JOINED_ON, word(row->frame.address), "run-time address; for a caller, usually the return address") \
    X(symbol, TEXT, JOINED_ON, symbol_of(PLACE), "function, demangled; for a caller, the one that holds the call") \
    X(symbol_offset, INTEGER, 0, as_recorded(offset_in_symbol(place_location(PLACE)), row), \
      "bytes from the symbol's start to pc") \
    X(binary, TEXT, 0, binary_of(PLACE), "the mapped file's recorded path") \
    X(elf_address, INTEGER, 0, as_recorded(elf_address_of(PLACE), row), "pc in the binary, as linked") \
    X(source_file, TEXT, 0, file_of_line(location_line(place_location(PLACE))), \
      "source file, of the innermost inlined function") \
    X(source_line, INTEGER, 0, number_of_line(location_line(place_location(PLACE))), \
      "line in that file; for a caller, that of the call") \
    X(mapping_id, INTEGER, 0, mapping_id_of(PLACE), "joins with mapping.id") \
    OWNER_COLUMNS(X) \
    X(kind, TEXT, NEEDS_STACKS, text(frame_kind_name(row->frame.kind)), \
      "native, interpreted, jit, or runtime for what Android's runtime puts between Java methods") \
    X(found_by, TEXT, 0, text(frame_origin_name(row->frame.origin)), \
      "recorded, registers, unwind_table, frame_pointer, link_register, signal_context or branch_stack") \
    X(is_return_address, INTEGER, 0, flag(row->frame.is_return_address), \
      "1 if pc lies just after the call that the frame stands for") \
    X(chain_end, TEXT, 0, text(chain_end_name(row->chain_end)), "in a chain's last frame, as in sample")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_frame_table = {
    .name = "sample_frame",
    .description = "one row per frame of a sample's call chain",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_FRAMES,
};
