"""Writes each fuzz target's first inputs: python3 -m tests.fuzz.seeds FOLDER"""

import sys
from pathlib import Path
from random import Random

from fixtures.generator import sampling
from fixtures.generator.container import simpleperf
from fixtures.generator.container.records import Type
from fixtures.generator.etm import frames, packets, recording as etm
from fixtures.generator.program.random_program import RandomProgram
from fixtures.generator.program.schedule import schedule
from fixtures.generator.spe import recording as spe
from tests import etm_firmware_seeds
from tests.handmade import BASE, CODE, START, machine_code
from tests.random_queries import Writer
from tests.support import RECORDINGS
from tests.test_branch_lists import framed, message
from tests.test_tracepoint import tracepoint_recording
from tests.test_unwind import seed_recording

ETM4 = "TRCIDR0=0x28000EA1\nTRCIDR1=0x4100F443\nTRCIDR2=0x488\nTRCTRACEIDR=0x10\n"
ETE = "TRCIDR0=0x08C1CEA1\nTRCIDR1=0x4100FFF0\nTRCIDR2=0xD0001088\nTRCDEVARCH=0x47735A13\nTRCTRACEIDR=0x10\n"
OLD = "ETMCR=0x1000C000\nETMCCER=0\nETMTRACEIDR=0x10\n"
UNITS = [("ETM4", ETM4 + "TRCCONFIGR=0x1851"), ("ETE", ETE + "TRCCONFIGR=0xA8D9"),
         ("ETM4", ETM4 + "TRCCONFIGR=0x41\nTRCIDR8=8"), ("ETE", ETE + "TRCCONFIGR=0x1051\nTRCIDR8=0x78"),
         ("ETM3.5", OLD + "ETMIDR=0x410CF250"), ("PTM1.1", OLD + "ETMIDR=0x411CF312")]
ROUND = packets.atoms("EENE") + packets.address(BASE + 8)
TRACES = [
    START + ROUND + packets.timestamp(99) + packets.exception(2) + packets.address(BASE + 12) + START + ROUND,
    START + packets.atoms("EEEE") + packets.cancel(1) + packets.MISPREDICT + packets.commit(3) + packets.DISCARD,
    START + packets.source_address(BASE + 4) + packets.cycle_count(5) + packets.instrumentation(0, 7) + b"\xac\x02",
    bytes(5) + b"\x80\x08\x29" + BASE.to_bytes(4, "little") + bytes(4) + b"\x8c\x84\x03"]


def snapshot_files(unit, layout, trace):
    kind, registers = unit
    return {"snapshot.ini": b"[device_list]\na=core.ini\nb=unit.ini\n[trace]\nmetadata=trace.ini\n",
            "trace.ini": (f"[trace_buffers]\nbuffers=b\n[b]\nname=B\nfile=trace.bin\nformat={layout}\n"
                          "[source_buffers]\nunit=B\n[core_trace_sources]\ncore=unit\n").encode(),
            "core.ini": (f"[device]\nname=core\nclass=core\ntype=Cortex-A53\n"
                         f"[dump]\nfile=code.bin\naddress={BASE:#x}\nspace=ANY\n").encode(),
            "unit.ini": f"[device]\nname=unit\nclass=trace_source\ntype={kind}\n[regs]\n{registers}\n".encode(),
            "code.bin": machine_code(CODE + [0xD69F03E0, 0xD63F0020, 0xEAFFFFFB, 0x4770E001]),
            "trace.bin": trace}


def write_recordings(folder):
    slices = schedule([RandomProgram(1, 4).execute(60)], cpus=(0, 1), quantum=20, migrate=True)
    recordings = [etm.record(slices, etm.random_options(seed)) for seed in range(4)]
    recordings += [spe.record(slices, spe.Options())[0], sampling.record(slices, 10, 2)[0]]
    recordings += [tracepoint_recording(), seed_recording()]
    for number, recording in enumerate(recordings):
        recording.write(folder / f"container/file{number}")
        recording.write_pipe(folder / f"container/pipe{number}")
        recording.write(folder / f"container/zstd{number}", compression=Type.COMPRESSED)
        simpleperf.write(recording, folder / f"simpleperf/plain{number}")
    listed = message("/usr/bin/faults", "", {(0x400100, (1, 0, 1, 1)): 3, (0x400200, (0, 1)): 1 << 40})
    (folder / "simpleperf/old-list").write_bytes(listed)
    (folder / "simpleperf/list").write_bytes(framed(listed, listed))
    for name in "crash-etm.data", "shapes-etm.data":
        (folder / "container" / name).write_bytes((RECORDINGS / name).read_bytes())


def queries():
    values = {"id": [4294967300], "time_ns": [1000007002076], "tid": [4800], "pc": [-1], "symbol": ["main"]}
    writer = Writer(Random(0), values, ["id"])
    for table in ["etm_range", "etm_call", "spe_record('spe')"] * 20:
        yield writer.query()[0].replace("{t}", table)
    yield "SELECT * FROM armtrace_symbolize(4800, 365072226520), inline_frame(binary, elf_address)"
    yield "SELECT * FROM mapping m, mapped_instruction(m.id + 0, m.start_address, 4) LIMIT 9"
    yield "SELECT armtrace_read(4800, 365072226520, 8), armtrace_export('bolt', 'binary=shapes')"
    yield "SELECT armtrace_flamegraph(stack, 1), armtrace_percentile(depth, 50) FROM etm_call, hot_function"


def main(folder):
    in_frames = frames.format_frames([(0x10, TRACES[0])])
    layouts = [("source_data", TRACES[0]), ("coresight", in_frames),
               ("dstream_coresight", frames.FSYNC + in_frames)]
    seeds = {
        "container": [], "simpleperf": [], "index": [bytes([mode]) + bytes(600) for mode in range(4)],
        "spe": [(RECORDINGS / "faults-spe.data").read_bytes()[3000:4000]],
        "snapshot": [b"\n=====\n".join(snapshot_files(UNITS[0], *layout).values()) for layout in layouts],
        "follower": [bytes([unit]) + trace for unit in range(len(UNITS)) for trace in TRACES],
        "options": [b"memory=64MB", b"threads=2", b"midr=0x410fd0c0", b"name=x", b"symfs=fixtures"],
        "firmware": etm_firmware_seeds.seeds(),
        "query": [sql.encode() for sql in queries()]}
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / target / f"seed{number}").write_bytes(data)
    write_recordings(folder)
    for number, unit in enumerate(UNITS):
        (folder / f"units/{number}").mkdir(parents=True, exist_ok=True)
        for name, data in snapshot_files(unit, "source_data", b"").items():
            (folder / f"units/{number}" / name).write_bytes(data)


main(Path(sys.argv[1]))
