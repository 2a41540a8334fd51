"""Odd values, as every argument of every table, report and function: rows or an error, never a crash."""

import collections
import itertools

from tests import support

NUMBERS = ["0", "-1", "12345678", "1 << 32", "(1 << 32) + 1", "(2 << 32) + 9999", "9223372036854775807",
           "-9223372036854775808"]
OTHERS = ["NULL", "1e30", "''", "x'00'"]
FUNCTIONS = {"armtrace_read": 4, "armtrace_disassemble": 2, "armtrace_wall_time": 1, "armtrace_hex": 1,
             "armtrace_address": 1, "armtrace_bar": 3, "armtrace_percentile": 3, "armtrace_flamegraph": 2}


def argument_lists(count):
    """Each value in all places, and each beside each other in the first."""
    values = NUMBERS + OTHERS
    return dict.fromkeys((first, *[rest] * (count - 1)) for first, rest in itertools.product(values, values))


class OddArguments(support.TestCase):
    def test_every_argument(self):
        parameters = collections.defaultdict(list)
        for table, column in support.results(["SELECT table_name, column_name FROM armtrace_schema "
                                              "WHERE parameter AND column_name <> 'trace'"])[0]:
            parameters[table].append(column)
        statements = [f"SELECT {name}({', '.join(values)})"
                      for name, count in FUNCTIONS.items() for values in argument_lists(count)]
        for table, columns in parameters.items():
            lists = list(argument_lists(len(columns)))
            for values in lists[::13] if "since_ns" in columns else lists:
                given = " AND ".join(f'"{column}" = {value}' for column, value in zip(columns, values))
                statements.append(f"SELECT * FROM {table} WHERE {given} LIMIT 2")
        opening = support.open_sql(support.RECORDINGS / "crash-etm.data", symfs=support.SYSROOT, threads=1)
        done = support.shell(";\n".join([opening, *statements, "SELECT 'still here';"]), bail=False)
        self.assertTrue(done.stdout.endswith("still here\n"))
        self.assertNotIn("Parse error", done.stderr)

    def test_mapped_instructions_are_those_of_a_real_mapping(self):
        start = "(SELECT end_address - 8 FROM mapping WHERE id = m.id)"
        counts = [f"SELECT count(*) FROM (SELECT id FROM mapping LIMIT 1) m, mapped_instruction({mapping}, {start}, 9)"
                  for mapping in ("m.id", "m.id + 1000", "m.id + (1000 << 32)")]
        self.assertEqual(support.queries(support.RECORDINGS / "crash-etm.data", counts, symfs=support.SYSROOT),
                         [[(2,)], [(0,)], [(0,)]])
