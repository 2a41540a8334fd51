"""Address spaces over time."""

import random

from fixtures.generator.container import records
from fixtures.generator.container.event import Who

from .symbol_support import BASE, TestCase, put, sample, tiny_elf

FIRST, LAST = -1 << 63, (1 << 63) - 1
PAGE = 0x1000


def mmap(pid, time, path, start=BASE, pages=2, offset=0):
    return records.mmap2(Who(pid, pid, time), start, pages * PAGE, path, offset)


def execute(pid, time):
    return records.comm(Who(pid, pid, time), "new", is_exec=True)


class Lifetimes(TestCase):
    def setUp(self):
        super().setUp()
        for name in "ab":
            put(self.symfs / name, tiny_elf(f"in_{name}", build_id=name.encode() * 20))

    def mappings(self):
        return self.rows(f"""SELECT pid, binary, (start_address - {BASE}) / {PAGE}, (end_address - {BASE}) / {PAGE},
                             file_offset / {PAGE}, start_ns, end_ns FROM mapping ORDER BY 1, start_ns, 3""")

    def symbolize(self, *cases):
        return [self.rows(f"SELECT symbol FROM armtrace_symbolize({pid}, {BASE + PAGE}, {time})")[0][0]
                for pid, time in cases]

    def test_two_libraries_at_one_address_in_turn(self):
        self.record(sample(BASE + PAGE, 7, 199), sample(BASE + PAGE, 7, 200), mmap(7, 200, "/b"),
                    mmap(7, 100, "/a"))
        self.assertEqual(self.names(), ["in_a", "in_b"])
        self.assertEqual(self.mappings(), [(7, "/a", 0, 2, 0, 100, 200), (7, "/b", 0, 2, 0, 200, LAST)])
        self.assertEqual(self.symbolize((7, 99), (7, 100), (7, 200), (7, "NULL"), (8, 100)),
                         [None, "in_a", "in_b", None, None])

    def test_overlap_leaves_a_head_and_a_tail(self):
        self.record(mmap(7, 0, "/a", pages=10, offset=PAGE), mmap(7, 50, "/b", BASE + 3 * PAGE))
        self.assertEqual(self.mappings(), [(7, "/a", 0, 10, 1, FIRST, 50), (7, "/a", 0, 3, 1, 50, LAST),
                                           (7, "/b", 3, 5, 0, 50, LAST), (7, "/a", 5, 10, 6, 50, LAST)])

    def test_fork_exec_and_exit(self):
        self.record(mmap(7, 10, "/a"), records.fork(Who(8, 8, 20), Who(7, 7)), records.fork(Who(7, 9, 25), Who(7, 7)),
                    mmap(7, 30, "/b"), execute(8, 40), mmap(8, 50, "/b", BASE + 4 * PAGE),
                    records.task_exit(Who(7, 7, 60)), records.task_exit(Who(7, 9, 70)),
                    sample(BASE + PAGE, 8, 35), sample(BASE + PAGE, 8, 55))
        self.assertEqual(self.mappings(), [(7, "/a", 0, 2, 0, 10, 30), (7, "/b", 0, 2, 0, 30, 70),
                                           (8, "/a", 0, 2, 0, 20, 40), (8, "/b", 4, 6, 0, 50, LAST)])
        self.assertEqual(self.names(), ["in_a", None])
        self.assertEqual(self.symbolize((9, 26), (9, 65)), ["in_a", "in_b"])

    def test_reused_pid(self):
        self.record(mmap(7, 10, "/a"), records.task_exit(Who(7, 7, 20)), records.fork(Who(7, 7, 30), Who(1, 1)),
                    mmap(7, 40, "/b"), sample(BASE + PAGE, 7, 15), sample(BASE + PAGE, 7, 45))
        self.assertEqual(self.names(), ["in_a", "in_b"])
        self.assertEqual(self.symbolize((7, 15), (7, 45), (7, "NULL")), ["in_a", "in_b", None])

    def test_random_history_against_a_page_table(self):
        choose, tables, expected = random.Random(4), {100: {}}, []
        items = [mmap(100, 1, "/x", BASE - PAGE, 1)]
        for time in range(10, 4000):
            pid, page, action = choose.choice(list(tables)), choose.randrange(40), choose.random()
            if action < 0.01:
                items.append(records.fork(Who(time + 100, time + 100, time), Who(pid, pid)))
                tables[time + 100] = dict(tables[pid])
            elif action < 0.02:
                items.append(execute(pid, time))
                tables[pid] = {}
            elif action < 0.4:
                pages = choose.randint(1, 12)
                items.append(mmap(pid, time, f"/lib{time}", BASE + page * PAGE, pages, 5 * PAGE))
                tables[pid] |= {page + n: (f"/lib{time}", (5 + n) * PAGE) for n in range(pages)}
            elif page in tables[pid]:
                items.append(sample(BASE + page * PAGE, pid, time))
                expected.append(tables[pid][page])
        self.record(*items)
        self.assertRows(self.rows(
            "SELECT m.binary, pc - start_address + file_offset FROM sample s JOIN mapping m ON m.id = mapping_id "
            "AND m.pid = s.pid AND time_ns >= start_ns AND time_ns < end_ns ORDER BY time_ns"), expected)

    def test_long_chain_of_forks(self):
        items = [mmap(100, 1, "/a"), mmap(100, 1, "/first", BASE + 2 * PAGE)]
        for pid in range(101, 400):
            items += [records.fork(Who(pid, pid, pid), Who(pid - 1, pid - 1)), sample(BASE + PAGE, pid, 1000)]
            if pid % 50 == 0:
                items.append(mmap(pid, pid + 1, f"/from{pid}", BASE + 3 * PAGE, 1))
        self.record(*items)
        self.assertEqual(self.rows("SELECT count(*), count(DISTINCT m.id) FROM sample s JOIN mapping m ON "
                                   "m.id = s.mapping_id AND m.pid = s.pid, mapped_instruction(m.id, s.pc, 1) i "
                                   "WHERE i.symbol = 'in_a'"), [(299, 299)])
        self.assertEqual(self.rows("SELECT binary FROM mapping WHERE pid = 399 ORDER BY start_address"),
                         [("/a",), ("/first",), ("/from350",)])

    def test_forks_do_not_copy_mappings(self):
        items = [mmap(7, 1, f"/lib{n}", BASE + n * PAGE, 1) for n in range(5000)]
        for pid in range(100, 20_100):  # copies would take over 10 GB
            items += [records.fork(Who(pid, pid, 5), Who(7, 7)), mmap(pid, 6, "//anon", BASE, 1),
                      sample(BASE + 9 * PAGE, pid)]
        self.record(*items)
        self.assertEqual(self.rows("SELECT binary, count(DISTINCT mapping_id) FROM sample"), [("/lib9", 20_000)])

    def test_100000_mappings_and_10000_threads(self):
        count = 100_000
        items = [mmap(7, 10 + n, f"/lib{n}", BASE + n * 7919 % count * PAGE, 1) for n in range(count)]
        items += [records.fork(Who(7, tid, 5), Who(7, 7)) for tid in range(100, 10_100)]
        self.record(*items, *(sample(BASE + n * 7919 % count * PAGE, 7, 2 * count) for n in range(0, count, 10)))
        binaries, mappings = self.ask("SELECT binary FROM sample ORDER BY id", "SELECT count(*) FROM mapping")
        self.assertRows(binaries, [(f"/lib{n}",) for n in range(0, count, 10)])
        self.assertEqual(mappings, [(count,)])
