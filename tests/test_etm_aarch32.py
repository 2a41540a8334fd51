"""A32, T32 and Cortex-M trace, and the constructs that OpenCSD 1.3.3 gets wrong."""

import struct
from random import Random

from fixtures.generator.container import snapshot
from fixtures.generator.etm.packets import (ASYNC, EXCEPTION_RETURN, TRACE_ON, Context, address,
                                            address_with_context, atoms, commit, cycle_count_with_commit,
                                            exception, q_element, start, trace_info)
from tests.handmade import BASE, CODE, machine_code
from tests.support import TestCase, query

AARCH32 = Context(aarch64=False)
A32, T32 = start(BASE, AARCH32), start(BASE, AARCH32, thumb=True)
NOP, BX_LR = 0xE1A00000, 0xE12FFF1E
T_NOP, T_BX_LR = 0xBF00, 0x4770
RETURN_STACK = 1 << 12
ROWS = f"""SELECT coalesce(reason, exception, kind), from_pc - {BASE}, to_pc - {BASE} FROM etm_branch
           WHERE reason IS NULL OR reason NOT IN ('trace_on', 'trace_end')"""


def thumb(*halfwords):
    return struct.pack(f"<{len(halfwords)}H", *halfwords)


class AArch32(TestCase):
    def write(self, code, trace, core="ARMv8-A", **registers):
        registers = {"TRCCONFIGR": 0, "TRCIDR0": 0x28000EA1, "TRCIDR1": 0x4100F423, "TRCIDR2": 0x488} | registers
        device = snapshot.Core("ETM4", registers, "buffer", [snapshot.Dump(BASE, code)], core)
        return snapshot.write(self.scratch(), [device], [snapshot.Buffer("buffer", trace)])

    def check(self, folder, expected):
        """OpenCSD must give the same rows, or the first of them and a gap that blames it."""
        self.assertEqual(query(folder, ROWS), expected)
        rows = query(folder, ROWS, decoder="opencsd")
        if rows != expected:
            self.assertEqual(rows[-1][0], "old_opencsd")
            self.assertEqual([row[:2] for row in rows[:-1]], [row[:2] for row in expected[:len(rows) - 1]])

    def test_calls_between_a32_and_t32(self):
        # 0: blx 10; 4: b 0; 8: nop; 10: nop; 12: blx 20; 16: pop {pc}; 18: nop; 20: bxeq lr; 24: bx lr
        code = (machine_code([0xFB000000, 0xEAFFFFFD]) + thumb(T_NOP, T_NOP, 0xF000, 0xE802, 0xBD00, T_NOP)
                + machine_code([0x012FFF1E, BX_LR]))
        one_round = atoms("EENE") + address(BASE + 16, 4, thumb=True) + atoms("E") + address(BASE + 4, 4) + atoms("E")
        rows = [("call", 0, 10), ("call", 12, 20), ("return", 24, 16), ("return", 16, 4), ("jump", 4, 0)]
        folder = self.write(code, A32 + one_round * 3)
        self.check(folder, rows * 3)
        self.assertEqual(query(folder, "SELECT isa, sum(instructions) FROM etm_range GROUP BY 1"),
                         [("a32", 12), ("t32", 9)])
        self.check(self.write(code, A32 + atoms("EENEEE") * 3, TRCCONFIGR=RETURN_STACK), rows * 3)

    def test_an_it_block_makes_a_branch_conditional(self):
        # 0: five times nop; 10: it eq; 12: bxeq lr; 14: b 0
        folder = self.write(thumb(*[T_NOP] * 5, 0xBF08, T_BX_LR, 0xE7F7), T32 + atoms("NE") * 2)
        self.check(folder, [("jump", 14, 0)] * 2)

    def test_a_system_call_is_two_bytes_long(self):
        trace = T32 + exception(2) + address(BASE + 8, 4, thumb=True)
        self.check(self.write(thumb(T_NOP, 0xF04F, 0x0001, 0xDF00, T_BX_LR), trace), [("call", 6, None)])

    def test_low_overhead_loops(self):
        # 0: wls lr, r0, 10; 4: nop; 6: le lr, 4; 10: b 0
        code = thumb(0xF040, 0xC803, T_NOP, 0xF00F, 0xC803, 0xE7F9)
        self.check(self.write(code, T32 + atoms("NEENEE"), "Cortex-M55"),
                   [("conditional", 6, 4), ("conditional", 6, 4), ("jump", 10, 0), ("conditional", 0, 10)])

    def test_an_exception_return_of_a_cortex_m_is_an_element(self):
        trace = (T32 + exception(15) + address(BASE + 2, 4, thumb=True) + address(BASE + 6, 4, thumb=True)
                 + atoms("E") + EXCEPTION_RETURN + address(BASE + 2, 4, thumb=True) + atoms("E"))
        code = thumb(T_NOP, T_NOP, 0xE7FC, T_BX_LR)
        rows = [("systick", 2, 6), ("exception_return", 6, 2), ("jump", 4, 0)]
        self.check(self.write(code, trace, "Cortex-M7"), rows)
        folder = self.write(code, trace + commit(4), "Cortex-M7", TRCIDR8=8)
        self.check(folder, rows)
        self.assertEqual(query(folder, f"SELECT pc - {BASE}, depth FROM etm_call WHERE complete"), [(6, 1)])

    def test_commits_in_a_cycle_count(self):
        folder = self.write(machine_code([NOP, 0xEAFFFFFD]), A32 + atoms("EEE") + cycle_count_with_commit(2),
                            TRCIDR0=0x08000EA1, TRCIDR8=8)
        self.check(folder, [("jump", 4, 0)] * 2)

    def test_a_predicted_return_before_a_sync_point(self):
        # 0: bl 12; 4: bne 0; 8: b 0; 12: bx lr
        code = machine_code([0xEB000001, 0x1AFFFFFD, 0xEAFFFFFC, BX_LR])
        rows = [("call", 0, 12), ("return", 12, 4), ("jump", 8, 0)]
        goes_on = address_with_context(BASE + 8, AARCH32) + atoms("E")
        late_address = A32 + atoms("EE") + ASYNC + trace_info() + atoms("N") + goes_on
        self.check(self.write(code, late_address, TRCCONFIGR=RETURN_STACK), rows)
        uncommitted = A32 + atoms("E") + commit(1) + atoms("EN") + ASYNC + trace_info(uncommitted=2) + goes_on
        self.check(self.write(code, uncommitted + commit(3), TRCCONFIGR=RETURN_STACK, TRCIDR8=16), rows)

    def test_an_interrupt_at_the_target_of_an_indirect_branch(self):
        trace = (A32 + atoms("E") + exception(14, at_branch_target=True) + address(BASE + 4) + TRACE_ON
                 + address_with_context(BASE + 4, AARCH32) + atoms("E"))
        self.check(self.write(machine_code([0xE12FFF10, 0xEAFFFFFD]), trace, TRCCONFIGR=RETURN_STACK),
                   [("jump", 0, 4), ("irq", 4, None), ("jump", 4, 0)])

    def test_q_elements(self):
        trace = start(BASE) + q_element(2) + address(BASE + 16) + q_element(9) + address(BASE + 12) + atoms("E")
        self.check(self.write(machine_code(CODE), trace, TRCIDR0=0x28018EA1),
                   [("call", 4, 16), ("unknown_path", 16, 12), ("jump", 12, 0)])

    def test_both_decoders_find_the_same_waypoints_in_random_code(self):
        """Each range starts at a random address and runs to the first instruction that takes an atom."""
        random = Random(1)
        code = random.randbytes(1 << 18)
        for is_thumb in False, True:
            starts = [BASE + random.randrange(0, len(code) - 4096, 4) for _ in range(3000)]
            trace = A32 + b"".join(TRACE_ON + address(pc, 4, thumb=is_thumb) + atoms("E") for pc in starts)
            folder = self.write(code, trace)
            ours, theirs = (set(query(folder, "SELECT pc, last_pc, instructions FROM etm_range", decoder=decoder))
                            for decoder in ("auto", "opencsd"))
            # They differ on encodings that are undefined or unpredictable, and on Armv8.1-M's loops.
            self.assertGreater(len(ours & theirs), 0.9 * len(set(starts)), is_thumb)
