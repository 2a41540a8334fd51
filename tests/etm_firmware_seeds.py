"""First inputs for the fuzz target of bare buffers: a byte that picks the format and protocol, then the file."""

from fixtures.generator.etm import frames, software
from fixtures.generator.etm.packets import address, atoms, exception, start, timestamp

FORMATS = "coresight", "tpiu", "raw"
PROTOCOLS = "stm", "itm", "etm3", "ptm", "etm4", "ete"


def streams():
    here, etm4 = (0x1000).to_bytes(4, "little"), start(0x1000) + atoms("EEN") + timestamp(9) + exception(14)
    return {
        "stm": software.stm_bytes([software.STM_SYNC, software.stm_select(1, 2), software.stm_data(65),
                                   software.stm_data(7, 4, timestamp=9), software.stm_flag(11)]),
        "itm": (software.ITM_SYNC + software.itm_page(1) + software.itm_data(1, 65) + software.ITM_OVERFLOW
                + software.itm_local_timestamp(300) + software.itm_global_timestamp(1 << 30)),
        "etm3": software.OLD_SYNC + b"\x08\x29" + here + b"\x8c" + software.old_timestamp(9),
        "ptm": software.OLD_SYNC + b"\x08" + here + b"\x29\x80\x80" + software.old_timestamp(9),
        "etm4": etm4 + address(0x1010),
        "ete": etm4 + address(0x1010),
    }


def seeds():
    found = []
    for protocol, data in streams().items():
        framed = frames.format_frames([(0x10, data)])
        for number, contents in enumerate((framed, frames.FSYNC + framed, data)):
            found.append(bytes([PROTOCOLS.index(protocol) * len(FORMATS) + number]) + contents)
    return found
