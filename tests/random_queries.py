"""Writes random queries whose results SQL fully specifies, for a table named {t}."""

from tests.support import quote

OPERATORS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS", "IS NOT"]
ODD_VALUES = ["NULL", "0", "1", "-1", "0.5", "-0.5", "1e30", "-1e30", "9223372036854775807",
              "-9223372036854775808", "9223372036854775808.0", "''", "'abc'", "'1'", "' 1'", "x'31'"]
COLLATIONS = ["", "", "", "", " COLLATE NOCASE", " COLLATE RTRIM"]


class Writer:
    """`values` has some real values of each column; `key` lists columns that tell all rows apart."""

    def __init__(self, random, values, key):
        self.random, self.values, self.key = random, values, key
        favourites = [name for name in ("id", "sample_id", "time_ns", "tid", "cpu") if name in values]
        self.columns = list(values) + favourites * (len(values) // 6)

    def pick(self, *choices):
        return self.random.choice(choices)

    def some_columns(self, most):
        return list(dict.fromkeys(self.random.choices(self.columns, k=self.random.randint(1, most))))

    def value(self, column):
        value = self.random.choice(self.values[column])
        if value is None or self.random.random() < 0.12:
            return self.pick(*ODD_VALUES)
        if isinstance(value, str):
            return quote(self.pick(value, value, value, value.upper(), value + " ", value[:3]))
        nearby = max(min(value + self.pick(-1, 1), 2 ** 63 - 1), -2 ** 63)
        return self.pick(str(value), str(value), str(value), str(nearby), f"{value}.0", f"{value}.5", f"'{value}'")

    def term(self):
        column = self.pick(*self.columns)
        values = ", ".join(self.value(column) for _ in range(self.random.randint(1, 4)))
        comparison = f"{column} {self.pick(*OPERATORS)} {self.value(column)}{self.pick(*COLLATIONS)}"
        return self.pick(
            comparison, comparison, comparison, comparison,
            f"{self.value(column)} {self.pick(*OPERATORS)} {column}",
            f"{column} BETWEEN {self.value(column)} AND {self.value(column)}",
            f"{column} {self.pick('IN', 'IN', 'NOT IN')} ({values})",
            f"{column} IN (SELECT {self.value(column)}{self.pick(*COLLATIONS)})",
            f"{column} {self.pick('IS NULL', 'IS NOT NULL')}",
            f"{column} {self.pick('LIKE', 'GLOB')} {self.pick(quote('f%'), quote('f*'), quote('F1%'))}")

    def where(self):
        terms = [self.term() for _ in range(self.pick(0, 1, 1, 1, 2, 3))]
        return " WHERE " + self.pick(" AND ", " AND ", " OR ").join(terms) if terms else ""

    def order(self, columns):
        direction = self.pick("", " DESC", None)
        return ", ".join(column + (self.pick("", " DESC") if direction is None else direction) for column in columns)

    def limit(self):
        return self.pick("", " LIMIT 7", " LIMIT 40 OFFSET 13")

    def listing(self):
        first = self.pick(self.key, ["time_ns"] if "time_ns" in self.values else self.key, self.some_columns(2))
        order = self.order(list(dict.fromkeys(first + self.key)))
        shown = ", ".join(self.some_columns(self.pick(3, 40)))
        return f"SELECT {shown} FROM {{t}}{self.where()} ORDER BY {order}{self.limit()}", True

    def grouping(self):
        keys, other = self.some_columns(3), self.pick(*self.columns)
        totals = self.pick("count(*)", f"count({other}), min({other})", f"max({other}), count(DISTINCT rowid)")
        sql = f"SELECT {', '.join(keys)}, {totals} FROM {{t}}{self.where()} GROUP BY {', '.join(keys)}"
        return self.pick((sql, False), (f"{sql} ORDER BY {self.order(keys)}{self.limit()}", True))

    def distinct(self):
        keys = self.some_columns(3)
        sql = f"SELECT DISTINCT {', '.join(keys)} FROM {{t}}{self.where()}"
        return self.pick((sql, False), (f"{sql} ORDER BY {self.order(keys)}", True))

    def join(self):
        first, second, shown = (self.pick(*self.columns) for _ in range(3))
        rows = ", ".join(f"({n}, {self.value(first)}, {self.value(first)}, {self.value(second)})" for n in range(7))
        user = f"WITH u(n, a, b, c) AS MATERIALIZED (VALUES {rows}) "
        on = self.pick(f"t.{first} = u.a", f"t.{first} BETWEEN u.a AND u.b", f"t.{first} IS u.a",
                       f"t.{first} >= u.a AND t.{first} < u.b AND t.{second} = u.c",
                       f"t.{first} <= u.a AND t.{second} > u.c", f"(t.{first} = u.a OR t.{second} = u.c)")
        on += self.pick("", "", f" AND {self.term()}")
        totals = ", ".join(f"max(t.{column})" for column in self.some_columns(self.pick(2, 40)))
        tables = self.pick("u JOIN {t} t", "{t} t JOIN u", "u LEFT JOIN {t} t", "u CROSS JOIN {t} t",
                           "u FULL JOIN {t} t")
        key = self.order(self.key)
        return user + self.pick(
            f"SELECT n, count(*), {totals} FROM {tables} ON {on} GROUP BY n",
            f"SELECT t.{shown}, count(*) FROM {tables} ON {on} GROUP BY 1",
            f"SELECT n, (SELECT {shown} FROM {{t}} t WHERE {on} ORDER BY {key} LIMIT 1) FROM u"), False

    def query(self):
        """The SQL, and whether its rows' order is specified."""
        return self.pick(self.listing, self.grouping, self.grouping, self.distinct, self.join, self.join)()
