"""A recording around ETM packets and code that a test writes out by hand."""

import hashlib
import struct

from fixtures.generator.container import records
from fixtures.generator.container.event import Who
from fixtures.generator.etm import frames, packets, recording as etm
from fixtures.generator.program import a64, clock, elf_writer
from fixtures.generator.program.elf import Symbol
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from tests.support import query, signed

BASE, PID = 0x70000000, 1000
CODE_OFFSET = 0x1000
# 0: nop; 4: bl 16; 8: svc; 12: b 0; 16: nop; 20: b.ne 16; 24: ret
CODE = [a64.NOP, a64.bl(12), a64.SVC, a64.b(-12), a64.NOP, a64.b_ne(-4), a64.RET]
START = packets.start(BASE, packets.Context(PID))


def machine_code(opcodes):
    return struct.pack(f"<{len(opcodes)}I", *opcodes)


def framed(data, trace_id=0x10):
    return frames.format_frames([(trace_id, data)])


class Handmade:
    """Process PID on CPU 0. Ticks count from the start of tracing."""

    def __init__(self, folder, options=etm.Options(sink="raw"), code=CODE, **mapping):
        self.folder = folder
        self.slices = schedule([RandomProgram(0).execute(10, pid=PID)])
        self.recording, self.rings = etm.begin(self.slices, options)
        if code:
            self.map("/program", code, **mapping)

    def ticks(self, ticks):
        return self.slices[0].start_ticks + ticks

    def ns(self, ticks):
        return clock.nanoseconds(self.ticks(ticks))

    def who(self, ticks=0, pid=PID):
        return Who(pid, pid, self.ns(ticks), 0)

    def map(self, path, code, address=BASE, ticks=0, pid=PID, build_id=b"", verified=False, size=None, **elf):
        """The recording has the file's build id only if it is `verified`."""
        data = code if isinstance(code, bytes) else machine_code(code or [0])
        if code is not None:
            image = elf_writer.executable(CODE_OFFSET, data, [Symbol(CODE_OFFSET, len(data), path[1:])], **elf)
            (self.folder / path[1:]).write_bytes(image)
        build_id = hashlib.sha1(data).digest() if verified else build_id
        offset = image.index(data) if code is not None else 0
        self.recording.add(records.mmap2(self.who(ticks, pid), address, size or len(data), path, offset,
                                         build_id=build_id), event=1)

    def trace(self, *fragments):
        for fragment in fragments:
            self.rings.deliver(self.slices[-1], fragment)
        return self

    def query(self, sql, **options):
        return query(self.recording.write(self.folder / "perf.data"), sql, symfs=self.folder, **options)

    def branches(self, base=BASE, **options):
        """(kind, or the gap's reason or the exception; from; to), with addresses as offsets from `base`."""
        return self.query(f"""SELECT coalesce(reason, exception, kind), from_pc - {signed(base)},
                              to_pc - {signed(base)} FROM etm_branch""", **options)
