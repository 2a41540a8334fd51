#include "decoder/coresight/frames.h"
#include "decoder/etm/a32.h"
#include "tests/unit/suites.h"

// As GNU as encodes them and objdump prints them.
START_TEST(aarch32_branches_reach_their_targets) {
    const struct {
        enum isa isa;
        uint32_t opcode;
        uint64_t address, target;
    } cases[] = {{ISA_A32, 0x0bffffbe, 0x4, 0xffffff04}, {ISA_T32, 0xd1f6, 0x8, 0xfffffff8},
                 {ISA_T32, 0xe0fe, 0xa, 0x20a},          {ISA_T32, 0xb300, 0xc, 0x50},
                 {ISA_T32, 0x8ffef47f, 0xe, 0xfffc000e}, {ISA_T32, 0xb7fef0ff, 0x12, 0x500012},
                 {ISA_T32, 0xdffef6ff, 0x16, 0xff700016}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct waypoint waypoint;
        uint32_t opcode = cases[i].opcode;
        ck_assert(cases[i].isa == ISA_A32 ? a32_waypoint(opcode, false, &waypoint)
                                          : t32_waypoint(opcode << 16 | opcode >> 16, false, &waypoint));
        ck_assert_uint_eq((uint32_t)(cases[i].address + (uint32_t)waypoint.displacement), cases[i].target);
    }
}

// The second ID's flag says that the byte after it still belongs to the first.
START_TEST(a_frame_splits_between_its_sources) {
    const uint8_t frame[FRAME_SIZE] = {0x21, 0xa0, 0xa2, 0xa3, 0x25, 0xa4, 0xb0, 0xb1, 0x01, [15] = 0x06};
    uint8_t output[FRAME_SIZE], id = NO_TRACE_ID;
    ck_assert_uint_eq(frame_unpack_mixed(frame, &id, 0x10, output), 4);
    ck_assert_mem_eq(output, "\xa0\xa3\xa3\xa4", 4);
    ck_assert_uint_eq(frame_unpack_mixed(frame, &id, 0x12, output), 2);
    ck_assert_mem_eq(output, "\xb0\xb1", 2);
}

START_TEST(a_plain_frame_gets_its_low_bits_back) {
    const uint8_t frame[FRAME_SIZE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0x99};
    const uint8_t expected[] = {1, 1, 2, 3, 4, 5, 7, 7, 9, 9, 10, 11, 12, 13, 15};
    uint8_t output[FRAME_SIZE];
    frame_unpack_plain(frame, output);
    ck_assert_mem_eq(output, expected, sizeof expected);
}

TCase *format_tests(void) {
    TCase *tests = tcase_create("formats");
    tcase_add_test(tests, aarch32_branches_reach_their_targets);
    tcase_add_test(tests, a_frame_splits_between_its_sources);
    tcase_add_test(tests, a_plain_frame_gets_its_low_bits_back);
    return tests;
}
