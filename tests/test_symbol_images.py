"""Names and code for bare-metal trace: image=, dumps that are ELF files, and kallsyms=."""

from fixtures.generator.container import snapshot
from fixtures.generator.container.snapshot import Buffer, Core, Dump
from fixtures.generator.etm import packets
from fixtures.generator.program import elf_writer
from fixtures.generator.program.elf import Symbol

from . import support
from .handmade import BASE, CODE, START, machine_code
from .symbol_support import NOP, TestCase, put

REGISTERS = {"TRCIDR0": 0x28000EA1, "TRCIDR1": 0x4100F443, "TRCIDR2": 0x488, "TRCTRACEIDR": 0x10, "TRCCONFIGR": 0x41}
NAMED = [("caller", 0), ("callee", 16)]


def firmware(address, code=machine_code(CODE)):
    return elf_writer.executable(address, code, [Symbol(address, 16, "caller"), Symbol(address + 16, 12, "callee")])


class Images(TestCase):
    def ranges(self, *dumps, **options):
        self.trace = snapshot.write(self.beside, [Core("ETM4", REGISTERS, "B", dumps)],
                                    [Buffer("B", START + packets.atoms("EN"))])
        sql = f"SELECT symbol, pc - {BASE} FROM etm_instruction WHERE pc IN ({BASE}, {BASE + 16})"
        return self.rows(sql, **options)

    def test_elf_file_where_it_was_linked_or_elsewhere(self):
        self.assertEqual(self.ranges(image=put(self.folder / "linked", firmware(BASE))), NAMED)
        moved = f"{put(self.folder / 'moved', firmware(0x8000))}@{BASE:#x}"
        self.assertEqual(self.ranges(image=moved), NAMED)
        self.assertEqual(self.rows("SELECT min(elf_address) FROM etm_instruction", image=moved), [(0x8000,)])

    def test_flat_file_needs_an_address(self):
        flat = put(self.folder / "flat.bin", machine_code(CODE))
        self.assertEqual(self.ranges(image=f"{flat}@{BASE}"), [(None, 0), (None, 16)])
        with self.assertRaisesRegex(support.QueryError, "needs an address"):
            self.ranges(image=flat)

    def test_dump_gives_the_code_and_the_image_the_names(self):
        stale = put(self.folder / "stale", firmware(BASE, NOP * 7))
        self.assertEqual(self.ranges(Dump(BASE, machine_code(CODE)), image=stale), NAMED)

    def test_dump_that_is_an_elf_file(self):
        self.assertEqual(self.ranges(Dump(BASE, firmware(BASE))), NAMED)

    def test_kallsyms_alone_and_with_a_vmlinux_that_was_moved(self):
        dump = Dump(BASE, machine_code(CODE))
        names = put(self.folder / "names", f"{BASE:x} T caller\n{BASE + 16:x} t callee\n")
        self.assertEqual(self.ranges(dump, kallsyms=names), NAMED)
        put(names, f"{BASE:x} T _stext\n")
        self.assertEqual(self.ranges(dump, kallsyms=names, vmlinux=put(self.folder / "vm", firmware(0x8000))), NAMED)

    def test_plain_dump_can_be_listed(self):
        self.ranges(Dump(BASE, machine_code(CODE)))
        self.assertEqual(self.rows(f"SELECT elf_address, disassembly, armtrace_disassemble(i.binary, elf_address) FROM "
                                   f"mapping m, mapped_instruction(m.id, {BASE + 24}, 1) i"),
                         [(BASE + 24, "ret", "ret")])
