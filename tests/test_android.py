"""What is particular to Android: JIT code, the runtime's frames, the linker's names and obfuscation."""

from fixtures.generator.binary import c_string, u32, u64
from fixtures.generator.container import records, simpleperf
from fixtures.generator.container.event import USUAL_FIELDS, Event, Field, Who
from fixtures.generator.container.perf_data import PerfData
from fixtures.generator.container.sample import CONTEXT_USER, Sample

from . import support
from .symbol_support import BASE, PID, TestCase, put, tiny_elf

WHO = Who(PID, PID, 10)
FILE_FEATURE = 128
ELF, DEX, JIT_MAP = 2, 3, 4
ART_CACHE = 0x4000
MAPPING = """# compiler: R8
com.shop.Cart -> a.b:
    int size -> a
    1:1:int com.shop.Util.inlined():7:7 -> c
    1:1:void add(int):40 -> c
    void clear() -> d
    void fill(int) -> d
"""


def stored_symbols(path, kind, *symbols):
    """An entry of simpleperf's file feature. Each symbol is 16 bytes long."""
    body = c_string(path, 1) + u32(kind) + u64(0) + u32(len(symbols))
    body += b"".join(u64(address) + u32(16) + c_string(name, 1) for address, name in symbols) + u64(0)
    return u32(len(body)) + body


class Generated(TestCase):
    def write(self, files, *items):
        data = PerfData(Event(sample_type=USUAL_FIELDS | Field.CALLCHAIN))
        data.features |= {FILE_FEATURE: b"".join(files)}
        data.add(*items)
        simpleperf.write(data, self.trace)

    def test_java_frames(self):
        dex, art, jit = BASE, 2 * BASE, 3 * BASE
        cache = "/data/perf.data_jit_app_cache:0-100"
        chain = [art + 32, art + 16, jit, art, dex + 16, art, dex + 32, dex]
        self.write([stored_symbols("/base.vdex", DEX, (0, "a.b.d"), (16, "a.b.c"), (32, "a.b.run")),
                    stored_symbols("/lib64/libart.so", ELF, (0, "Execute"), (16, "art_jni_trampoline"), (32, "Wait")),
                    stored_symbols(cache, ELF, (jit, "a.b.c"))],
                   records.mmap2(WHO, dex, 0x1000, "/base.vdex", prot=1),
                   records.mmap2(WHO, art, 0x1000, "/lib64/libart.so"),
                   records.mmap2(WHO, jit, 16, cache, prot=5 | ART_CACHE),
                   Sample(WHO, chain[0], callchain=[CONTEXT_USER, *chain]))
        self.assertEqual([kind for kind, in self.rows("SELECT kind FROM sample_frame")],
                         "native runtime jit runtime interpreted runtime interpreted interpreted".split())
        self.assertEqual(self.rows("SELECT stack FROM sample"), [("a.b.d;a.b.run;a.b.c;Wait",)])
        self.assertEqual(self.rows("SELECT stack FROM sample", proguard=put(self.folder / "mapping.txt", MAPPING)),
                         [("com.shop.Cart.clear or com.shop.Cart.fill;com.shop.Cart.run;com.shop.Cart.add;Wait",)])
        with self.assertRaisesRegex(support.QueryError, "no line of the form"):
            self.rows("SELECT stack FROM sample", proguard=put(self.folder / "other.txt", "text"))

    def test_jit_map_without_a_mapping_and_the_linker(self):
        self.write([stored_symbols(f"perf-{PID}.map", JIT_MAP, (BASE, "generated")),
                    stored_symbols("/linker64", ELF, (0, "__dl__Z4initv"))],
                   records.mmap2(WHO, 2 * BASE, 0x1000, "/linker64"), Sample(WHO, BASE + 4), Sample(WHO, 2 * BASE))
        self.assertEqual(self.names(), ["generated", "init()"])

    def test_file_without_a_build_id_must_agree_with_the_stored_symbols(self):
        put(self.beside / "libc.so", tiny_elf("stray"))
        self.write([stored_symbols("/libc.so", ELF, (0x1010, "stored"))],
                   records.mmap2(WHO, BASE, 0x2000, "/libc.so"), Sample(WHO, BASE + 0x1014), Sample(WHO, 4))
        self.assertEqual(self.names(), ["stored", None])
        self.assertNotIn(" perf ", self.rows("SELECT ' ' || advice FROM diagnostic")[0][0])


class Corpus(support.TestCase):
    def ask(self, name, sql, **options):
        return support.query(self.corpus(f"android/{name}"), sql, **options)

    def test_jit(self):
        self.assertEqual(self.ask("jit/perf_with_jit_symbol.data", "SELECT symbol, binary, count(*) FROM sample_frame "
                                  "WHERE kind = 'jit' GROUP BY 1, 2"),
                         [("com.android.simpleperf.debuggable.MainActivity$1.run", "[JIT app cache]", 151),
                          ("java.lang.Thread.sleep", "[JIT app cache]", 44)])
        self.assertEqual(self.ask("jit/perf_with_generic_git_symbols.data",
                                  "SELECT binary, count(*) FROM sample WHERE symbol = 'generic_jit_symbol_one'"),
                         [("perf-1142.map", 59)])

    def test_proguard(self):
        name, sql = "proguard/perf_need_proguard_mapping.data", "SELECT depth, symbol FROM sample_frame"
        restored = self.ask(name, sql, proguard=self.corpus("android/proguard/proguard_mapping.txt"))
        self.assertEqual(set(restored) - set(self.ask(name, sql)),
                         {(5, "androidx.fragment.app.FragmentActivity.startActivityForResult"),
                          (14, "com.example.android.displayingbitmaps.ui.ImageGridFragment.onItemClick")})

    def test_stray_files(self):
        self.assertEqual(self.ask("stray-kallsyms/perf_sched_stat_runtime.data",
                                  "SELECT symbol, count(*) FROM sample GROUP BY 1"), [("update_curr", 2430)])
        self.assertEqual(self.ask("unrelated-libc/perf_with_meta_info.data",
                                  "SELECT count(*), count(symbol) FROM sample_frame"), [(7, 0)])

    def test_vmlinux(self):
        self.corpus("android/vmlinux/vmlinux")
        frames = self.ask("vmlinux/perf_test_vmlinux.data", "SELECT symbol, elf_address FROM sample_frame")
        self.assertEqual(" ".join(name for name, _ in frames),
                         "_raw_spin_unlock_irq swake_up_all rcu_gp_cleanup rcu_gp_kthread kthread ret_from_fork")
        self.assertEqual(frames[0][1], support.signed(0xffffffc008fb3e28))

    def test_linker(self):
        self.assertEqual(self.ask("linker/two_process_perf.data", """
            SELECT count(*), sum(symbol GLOB '__dl_*'), sum(symbol = '__linker_init'),
                   sum(symbol = '__linker_init_post_relocation(KernelArgumentBlock&, soinfo&)'),
                   count(symbol) FILTER (WHERE binary LIKE '%/linker%') FROM sample_frame"""), [(1159, 0, 79, 63, 543)])
