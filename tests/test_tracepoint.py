"""The fields of tracepoints, and the cgroups of samples."""

import json
import struct

from fixtures.generator.binary import c_string, u32, u64
from fixtures.generator.container import records
from fixtures.generator.container.event import USUAL_FIELDS, Event, Field, Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import Sample

from . import support
from .symbol_support import TestCase

TRACING_DATA_FEATURE, CGROUP_RECORD = 1, 19
# Declaration, offset, size and whether it is signed.
FIELDS = [("int ret", 8, 4, 1), ("unsigned int flags", 12, 4, 0), ("char comm[8]", 16, 8, 0),
          ("unsigned long args[2]", 24, 16, 0), ("__u8 saddr[4]", 40, 4, 0), ("__data_loc char[] name", 44, 4, 0),
          ("__rel_loc char[] near", 48, 4, 0), ("__data_loc s16[] deltas", 52, 4, 1), ("const void * ip", 56, 8, 0),
          ("const char __attribute__((user)) * path", 24, 8, 0), ("long beyond", 400, 8, 1)]
RAW = (bytes(8) + struct.pack("<iI8sQQ4B6HQ", -2, 1 << 31, b"a\xff\0junk", 1, 2, 10, 0, 0, 200,
                              64, 5, 17, 3, 72, 4, 1 << 63) + b"/etc\0" + b"hi\0" + struct.pack("<hh", -1, 7))
VALUES = [("ret", -2), ("flags", 1 << 31), ("comm", "a\\xff"), ("args", "[1,2]"), ("saddr", "[10,0,0,200]"),
          ("name", "/etc"), ("near", "hi"), ("deltas", "[-1,7]"), ("ip", -1 << 63), ("path", 1), ("beyond", None)]


def description(identifier, fields):
    def lines(group):
        return "".join(f"\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:{sign};\n"
                       for name, offset, size, sign in group)

    common = lines([("unsigned short common_type", 0, 2, 0), ("int common_pid", 4, 4, 1)])
    return f'name: probe\nID: {identifier}\nformat:\n{common}\n{lines(fields)}\nprint fmt: "%d", REC->ret\n'.encode()


def tracing_data(*descriptions):
    head = b"\x17\x08Dtracing0.6\0\0\x08" + u32(4096) + b"header_page\0" + u64(0) + b"header_event\0" + u64(0)
    return head + u32(0, 1) + b"test\0" + u32(len(descriptions)) + b"".join(u64(len(d)) + d for d in descriptions)


def tracepoint_recording():
    data = PerfData(Event("test:probe", type=2, config=77, sample_type=USUAL_FIELDS | Field.RAW))
    data.features |= {TRACING_DATA_FEATURE: tracing_data(description(76, FIELDS[:1]), description(77, FIELDS))}
    data.add(Sample(Who(1, 1, 10), 0, raw=RAW))
    return data


class Fields(TestCase):
    SQL = "SELECT name, value FROM sample_field"

    def test_every_shape_of_field_from_a_file_and_a_pipe(self):
        data = tracepoint_recording()
        data.write(self.trace)
        self.assertEqual(self.rows(self.SQL), VALUES)
        self.assertEqual(self.rows("SELECT name FROM sample_field WHERE value IN (-2, 'hi')"), [("ret",), ("near",)])
        data.add(records.tracing_data(data.features.pop(TRACING_DATA_FEATURE)))
        data.write_pipe(self.trace)
        self.assertEqual(self.rows(self.SQL), VALUES)

    def test_missing_format_is_reported(self):
        data = tracepoint_recording()
        data.features[TRACING_DATA_FEATURE] = data.features[TRACING_DATA_FEATURE][:-30]
        data.write(self.trace)
        self.assertEqual(self.ask(self.SQL, "SELECT kind, subject FROM diagnostic WHERE unit = 'samples'"),
                         [[], [("no_tracepoint_format", "test:probe")]])

    def test_cgroup(self):
        data = PerfData(Event(sample_type=USUAL_FIELDS | Field.CGROUP))
        data.add(records.Record(CGROUP_RECORD, u64(9) + c_string("/web.slice"), who=Who()),
                 Sample(Who(1, 1, 10), 0, cgroup=9), Sample(Who(1, 1, 20), 0, cgroup=8))
        data.write(self.trace)
        self.assertEqual(self.rows("SELECT cgroup FROM sample"), [("/web.slice",), (None,)])


class Corpus(support.TestCase):
    def samples(self, name, event):
        rows = support.query(self.corpus(f"tracepoints/{name}"), "SELECT json_group_object(name, value) FROM sample s "
                             f"JOIN sample_field ON sample_id = s.id WHERE s.event = '{event}' GROUP BY s.id")
        return [json.loads(fields) for fields, in rows]

    def test_context_switches(self):
        samples = self.samples("perf_with_tracepoint_event.data", "sched:sched_switch")
        self.assertEqual(len(samples), 31)
        self.assertEqual(samples[0], {"prev_comm": "sleep", "prev_pid": 9896, "prev_prio": 120, "prev_state": 130,
                                      "next_comm": "swapper/5", "next_pid": 0, "next_prio": 120})
        self.assertEqual(sum((s["prev_pid"], s["next_comm"]) == (9896, "swapper/4") for s in samples), 25)
        self.assertEqual(sum(s["prev_state"] == 2048 for s in samples), 3)

    def test_probe_with_a_string(self):
        samples = self.samples("perf_with_tracepoint_event_dynamic_field.data", "kprobes:myopen")
        self.assertEqual([s["__probe_ip"] for s in samples], [support.signed(0xffffffffa9a84150)] * 10)
        self.assertEqual(samples[0]["name"], "perf.data")
        self.assertIn("/sys/kernel/debug/tracing/events/kprobes/myopen/format", {s["name"] for s in samples})
