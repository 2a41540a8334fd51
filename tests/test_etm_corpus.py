"""Real ETM traces, against the figures that simpleperf and OpenCSD give for them."""

import collections
import configparser
import csv
import re
import subprocess

from tests.support import TestCase, queries, query

# Here OpenCSD by default joins the ranges that a source address packet implies.
WITH_SOURCE_ADDRESSES = "002-ack_test_scr", "ete_ip"


class Corpus(TestCase):
    def lister(self, snapshot, *arguments):
        return subprocess.run([self.require("trc_pkt_lister"), "-ss_dir", snapshot, "-logstdout", *arguments],
                              cwd=self.scratch(), capture_output=True, text=True, check=True).stdout

    def first_buffer(self, snapshot):
        metadata = configparser.ConfigParser(strict=False)
        metadata.read(snapshot / "trace.ini")
        return next(section["name"] for section in metadata.values() if "file" in section)


class Simpleperf(Corpus):
    def test_the_loop_has_simpleperfs_counts(self):
        binaries = self.corpus("simpleperf-etm/binaries/etm_test_loop").parent
        lines = self.corpus("simpleperf-etm/expected/etm_test_loop.bolt.txt").read_text().splitlines()
        branches = {(int(source, 16), int(target, 16)): int(count)
                    for _, source, target, count, _ in (line.split() for line in lines if line.startswith("B"))}
        branches[0x1088, 0x10A4] = branches.pop((0x1088, 0))  # simpleperf drops this target
        instructions = sum((int(last, 16) - int(first, 16) + 4) // 4 * int(count) for _, first, last, count
                           in (line.split() for line in lines if line.startswith("F")))
        for name in "etm4_test_loop_v1", "unformatted_v1":
            for decoder in "auto", "opencsd":
                edges, total = queries(self.corpus(f"simpleperf-etm/{name}.perf.data"), [
                    """SELECT from_elf_address, coalesce(to_elf_address, 0), count FROM etm_edge
                       WHERE kind NOT IN ('gap', 'exception')""",
                    "SELECT count(*) FROM etm_instruction"], symfs=binaries, decoder=decoder)
                self.assertEqual({row[:2]: row[2] for row in edges}, branches, name)
                self.assertEqual(total, [(instructions,)], name)

    def test_the_others_say_what_they_lack(self):
        lacks = {"first_2019_v0": {"overflow", "no_code"}, "kernel_module_v0": {"aux_truncated", "no_code"},
                 "kernel_module_v1": {"aux_truncated", "no_code"}, "missing_aux_data_v1": {"aux_missing"},
                 "recording_process_v0": {"aux_truncated", "no_code"}}
        for name, kinds in lacks.items():
            found = query(self.corpus(f"simpleperf-etm/{name}.perf.data"), "SELECT kind FROM diagnostic")
            self.assertLessEqual(kinds, {kind for kind, in found}, name)
        self.assertEqual(query(self.corpus("simpleperf-etm/first_2019_v0.perf.data"),
                               "SELECT sum(amount) FROM diagnostic WHERE kind = 'overflow'"), [(53,)])


class Snapshots(Corpus):
    def test_ranges_and_instructions(self):
        self.corpus("snapshots/juno_r1_1/kernel_dump.bin")
        with open(self.corpus("snapshots/expected.tsv")) as table:
            rows = list(csv.reader(table, delimiter="\t"))[1:]
        for name, _, *figures in rows:
            snapshot = self.corpus(f"snapshots/{name}")
            new = tuple(map(int, figures[2:] if figures[2] else figures[:2]))
            if name in WITH_SOURCE_ADDRESSES:
                new = self.lister(snapshot, "-decode_only", "-src_addr_n").count("INSTR_RANGE"), new[1]
            if name == "ete_ip":
                # After a return whose target the trace lacks, OpenCSD walks on to the next exception's address,
                # through branches that have no atoms.
                new = new[0] - 1, new[1] - 9131
            statements = [f"""SELECT count(*), coalesce(sum(instructions), 0) FROM etm_range
                              WHERE buffer = '{self.first_buffer(snapshot)}'""",
                          "SELECT message FROM diagnostic WHERE kind = 'old_opencsd'"]
            self.assertEqual(queries(snapshot, statements), [[new], []], name)
            (found,), notes = queries(snapshot, statements, decoder="opencsd")
            if notes:
                self.assertLess(found, new, name)
            elif name != "ete_ip":
                self.assertEqual(found, new, name)

    def test_packets(self):
        for name in "juno_r1_1", "ete_mem", "ts_marker", "ete_spec_1", "maxspec0_commopt1", "q_elem":
            snapshot = self.corpus(f"snapshots/{name}")
            listed = collections.defaultdict(list)
            for source, data, kind in re.findall(r"ID:(\w+); \[([^]]*)\];\s+(\w+)", self.lister(snapshot, "-decode")):
                if kind not in ("I_NOT_SYNC", "I_INCOMPLETE_EOT"):
                    listed[int(source, 16)].append(data.replace("0x", "").replace(" ", "").upper())
            found = collections.defaultdict(list)
            for source, data in query(snapshot, f"""SELECT coalesce(trace_id, 0), hex(bytes) FROM etm_packet
                                      WHERE buffer = '{self.first_buffer(snapshot)}' AND type <> 'incomplete'"""):
                found[source].append(data)
            self.assertEqual(sorted(found), sorted(listed), name)
            for source in listed:
                self.assertRows(found[source], listed[source], f"{name} {source}")
