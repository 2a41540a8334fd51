"""Where binaries and debug files are found, and which are refused."""

import http.server
import lzma
import threading
import zipfile

from fixtures.generator.container import features, records
from fixtures.generator.container.event import Who

from .symbol_support import (BASE, PID, TestCase, build_id_of, put, recording, run, sample,
                             symbols_of, tiny_elf)

ID = bytes(range(1, 21))
OTHER_ID = bytes(range(2, 22))
OBJCOPY = "aarch64-linux-gnu-objcopy"


def cache_entry(root, identifier=ID):
    return root / ".build-id" / identifier.hex()[:2] / identifier.hex()[2:]


class Images(TestCase):
    def map(self, path="/opt/shop/app", identifier=ID):
        self.record(records.mmap2(Who(PID, PID), BASE, 0x2000, str(path), build_id=identifier),
                    sample(BASE + 0x1004))

    def found(self, **options):
        return self.rows("SELECT symbol, status, found_at, verified FROM sample JOIN binary USING (binary)",
                         **options)

    def test_search_order(self):
        recorded = self.folder / "opt/app"
        under = str(recorded)[1:]
        self.map(recorded)
        put(self.beside / "binary_cache/build_id_list",
            f"0x{OTHER_ID.hex()}=no\r\n0x{ID.hex()}=by-id/app\r\n")
        places = [self.symfs / under, self.symfs / "app", cache_entry(self.home / ".debug") / "elf", recorded,
                  self.beside / "app", self.beside / "binary_cache" / under,
                  self.beside / "binary_cache/by-id/app"]
        for number, place in enumerate(places):
            put(place, tiny_elf(f"copy{number}", build_id=ID))
        for number, place in enumerate(places):
            self.assertEqual(self.found(), [(f"copy{number}", "found", str(place), 1)])
            place.unlink()
        self.assertEqual(self.found(), [(None, "missing", None, None)])

    def test_relative_folders_and_an_old_cache(self):
        self.map()
        put(cache_entry(self.folder / "cache"), tiny_elf("cached", build_id=ID))
        self.assertEqual(self.names(buildid_dir="cache"), ["cached"])
        put(self.folder / "second/app", tiny_elf("second", build_id=ID))
        self.assertEqual(self.names(symfs=["symfs", "./second/"]), ["second"])

    def test_short_build_id_padded_in_the_header(self):
        data = recording(records.mmap(Who(PID, PID), BASE, 0x2000, "/opt/app"), sample(BASE + 0x1000))
        data.features |= features.build_ids({"/opt/app": ID[:8].ljust(20, b"\0")})
        data.write(self.trace)
        put(cache_entry(self.home / ".debug", ID[:8]) / "elf", tiny_elf("short", build_id=ID[:8]))
        self.assertEqual(self.names(), ["short"])

    def test_wrong_candidates_are_named_and_never_used(self):
        self.map()
        wrong = [(put(self.symfs / "opt/shop/app", tiny_elf("stale", build_id=OTHER_ID)),
                  f"another build id ({OTHER_ID.hex()})"),
                 (put(self.symfs / "app", tiny_elf("foreign", build_id=ID, machine=62)),
                  "built for another machine"),
                 (put(self.beside / "app", "#!/bin/sh\n"), "not an ELF file")]
        self.assertEqual(self.found(), [(None, "rejected", None, None)])
        self.assertEqual(self.rows(f"SELECT armtrace_read({PID}, {BASE + 0x1000}, 4)"), [(None,)])
        right = put(self.beside / "binary_cache/opt/shop/app", tiny_elf("right", build_id=ID))
        self.assertEqual(self.found(), [("right", "found", str(right), 1)])
        (rejected,), = self.rows("SELECT rejected FROM binary")
        for path, reason in wrong:
            self.assertIn(f"{path}: {reason}", rejected)

    def test_rejected_path_that_begins_an_earlier_one(self):
        self.map("/app/app")
        put(self.symfs / "app/app", "text")
        self.assertEqual(self.rows("SELECT rejected FROM binary"),
                         [(f"{self.symfs}/app/app: not an ELF file; {self.symfs}/app: not a regular file",)])

    def test_vdso(self):
        data = recording(records.mmap(Who(PID, PID), 0xffff_8000_0000, 0x2000, "[vdso]", 0x7000),
                         sample(0xffff_8000_1008))
        data.features |= features.build_ids({"[vdso]": ID})
        data.write(self.trace)
        put(cache_entry(self.home / ".debug") / "vdso", tiny_elf("__kernel_clock_gettime", build_id=ID))
        self.assertEqual(self.rows("SELECT symbol, symbol_offset, binary FROM sample"),
                         [("__kernel_clock_gettime", 8, "[vdso]")])

    def test_libraries_in_an_apk(self):
        apk, items = self.symfs / "base.apk", []
        with zipfile.ZipFile(apk, "w") as archive:
            archive.writestr("classes.dex", bytes(5000), zipfile.ZIP_DEFLATED)
            for name in ("one", "two"):
                archive.writestr(f"lib/arm64-v8a/lib{name}.so", tiny_elf(name, build_id=name.encode() * 4))
        for number, name in enumerate(("one", "two")):
            offset = apk.read_bytes().index(tiny_elf(name, build_id=name.encode() * 4))
            start = BASE + number * 0x10000
            items += [records.mmap2(Who(PID, PID), start, 0x1000, "/data/app/base.apk", offset + 0x1000),
                      records.mmap2(Who(PID, PID), start + 0x8000, 0x1000,
                                    f"/data/app/base.apk!/lib/arm64-v8a/lib{name}.so", 0x1000),
                      sample(start + 4), sample(start + 0x8008)]
        self.record(*items)
        self.assertEqual(self.rows("SELECT symbol, elf_address, hex(armtrace_read(pid, pc, 4)) FROM sample"),
                         [(name, at, "1F2003D5") for name in ("one", "two") for at in (0x1004, 0x1008)])

    def test_glob_shares_a_binary_that_one_recording_maps_only_as_data(self):
        put(self.symfs / "app", tiny_elf("work", build_id=ID))
        for name, protection in (("1.data", 1), ("2.data", 5)):
            mapping = records.mmap2(Who(PID, PID), BASE, 0x2000, "/app", build_id=ID, prot=protection)
            recording(mapping, sample(BASE)).write(self.beside / name)
        self.trace = self.beside / "*.data"
        self.assertEqual(self.rows("SELECT binary, name FROM symbol"), [("/app", "work")])


class DebugFiles(TestCase):
    def split(self, *flags):
        """Strips the library in the symfs, and returns what was taken out."""
        self.binary, debug = self.library(*flags), self.folder / "split.dbg"
        self.record_at(self.binary, [symbols_of(self.binary)["complain"][0]], "/opt/program")
        run(OBJCOPY, "--only-keep-debug", self.binary, debug)
        run(OBJCOPY, "--strip-all", f"--add-gnu-debuglink={debug}", self.binary)
        return debug.read_bytes()

    def found(self):
        return self.rows("SELECT symbol, source_line, debug_file FROM sample JOIN binary USING (binary)")

    def test_by_build_id_and_by_link(self):
        debug = self.split()
        identifier = build_id_of(self.binary)
        for place in (cache_entry(self.symfs / "usr/lib/debug", identifier).with_suffix(".debug"),
                      cache_entry(self.home / ".debug", identifier) / "debug", self.symfs / "split.dbg",
                      self.symfs / ".debug/split.dbg", self.symfs / "usr/lib/debug/opt/split.dbg"):
            self.assertEqual(self.found(), [(None, None, None)])
            put(place, debug)
            self.assertEqual(self.found(), [("complain", 9, str(place))])
            place.unlink()

    def test_link_without_a_build_id_goes_by_checksum(self):
        debug = self.split("-Wl,--build-id=none")
        place = put(self.symfs / "split.dbg", debug)
        self.assertEqual(self.found(), [("complain", 9, str(place))])
        put(place, debug + b"\0")
        self.assertEqual(self.found(), [(None, None, None)])
        self.assertIn("checksum", self.rows("SELECT rejected FROM binary")[0][0])

    def test_debug_file_of_another_build(self):
        put(self.symfs / "split.dbg", self.split("-O1"))
        self.split()
        self.assertEqual(self.found(), [(None, None, None)])
        self.assertIn("split.dbg: another build id", self.rows("SELECT rejected FROM binary")[0][0])

    def test_debug_file_is_not_taken_for_the_code(self):
        put(self.symfs / "opt/program", self.split())
        self.binary.unlink()
        self.assertEqual(self.rows("SELECT status, rejected FROM binary"),
                         [("rejected", f"{self.symfs}/opt/program: a debug file, without the code")])

    def test_mini_debug_info(self):
        inner = put(self.folder / "inner", self.split())
        run(OBJCOPY, "--strip-all", "--keep-symbol=complain", inner)
        put(inner, lzma.compress(inner.read_bytes()))
        run(OBJCOPY, f"--add-section=.gnu_debugdata={inner}", self.binary)
        self.assertEqual(self.names(), ["complain"])
        self.assertEqual(self.rows("SELECT name, origin FROM symbol WHERE name IN ('complain', 'main') "
                                   "ORDER BY 1"),
                         [("complain", "mini_debug_info"), ("main", "dynsym")])

    def serve(self, files):
        """A debuginfod server on the loopback. Returns its address, and the list of what it is asked for."""
        asked = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                body = files.get(self.path.rsplit("/", 1)[1], b"")
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}", asked

    def test_debuginfod(self):
        files = {"debuginfo": self.split(), "executable": self.binary.read_bytes()}
        identifier = build_id_of(self.binary).hex()
        self.binary.unlink()
        address, asked = self.serve(files)
        self.assertEqual(self.found(), [(None, None, None)])
        self.env |= {"DEBUGINFOD_URLS": address, "no_proxy": "127.0.0.1",
                     "DEBUGINFOD_CACHE_PATH": str(self.folder / "cache")}
        self.rows("SELECT pc, binary FROM sample")
        self.assertEqual(asked, [])
        if "libdebuginfod" in (self.rows("SELECT rejected FROM binary")[0][0] or ""):
            self.skipTest("libdebuginfod is not installed")
        self.assertEqual(self.found(), [("complain", 9, f"{self.folder}/cache/{identifier}/debuginfo")])
        self.assertEqual(asked, [f"/buildid/{identifier}/{part}" for part in ("executable", "debuginfo")])

        files["executable"] = tiny_elf("impostor")
        self.env["DEBUGINFOD_CACHE_PATH"] = str(self.folder / "second-cache")
        self.assertEqual(self.rows("SELECT status FROM binary"), [("rejected",)])
