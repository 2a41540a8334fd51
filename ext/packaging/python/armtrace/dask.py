"""Runs one query on each of many recordings, on a Dask cluster."""

import glob
import os
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe
import pandas
import pyarrow  # type: ignore[import-untyped]
from dask.delayed import delayed

import armtrace

__all__ = ["query"]

# Nullable types: in a float column, an address would lose its low bits.
_DTYPES = {frozenset([int]): "Int64", frozenset([float]): "Float64", frozenset([int, float]): "Float64",
           frozenset([str]): "string"}
_ADDED = {"recording": "string", "error": "string"}
_MAX_EMPTY_SAMPLES = 3  # a search for something rare must not scan the fleet on one worker

_EQUALITY = r"(\w+)\s*=\s*(-?\d{1,18}|'[^']*')"
_PLAIN_SELECT = re.compile(rf"""\s*SELECT\s+(?P<columns>\*|\w+(\s*,\s*\w+)*)\s+FROM\s+(?P<table>\w+)
                                (\s+WHERE\s+(?P<where>{_EQUALITY}(\s+AND\s+{_EQUALITY})*))?[\s;]*""",
                           re.I | re.X | re.A)


@dataclass(frozen=True)
class _PlainSelect:
    """A query that only picks columns and rows of one table, and so can skip SQLite."""

    table: str
    columns: list[str] | None
    filters: dict[str, Any]

    @classmethod
    def parse(cls, sql: str) -> "_PlainSelect | None":
        match = _PLAIN_SELECT.fullmatch(sql)
        if not match:
            return None
        pairs = re.findall(_EQUALITY, match["where"] or "")
        filters = {name: value[1:-1] if value[0] == "'" else int(value) for name, value in pairs}
        if len(filters) < len(pairs) or filters.keys() & {"trace", "table", "columns", "connection"}:
            return None
        return cls(match["table"], None if match["columns"] == "*" else re.findall(r"\w+", match["columns"]), filters)

    def open(self, path: str, options: Mapping[str, armtrace.Option]) -> Any:
        with closing(armtrace.connect(path, **options)) as connection:
            rows = armtrace.arrow(connection, self.table, self.columns, **self.filters)
        return pyarrow.RecordBatchReader.from_stream(rows)


def _dtype_of(arrow_type: Any) -> str:
    if pyarrow.types.is_dictionary(arrow_type):
        return "string"
    return "Int64" if pyarrow.types.is_integer(arrow_type) else "object"


def _series(column: Any) -> "pandas.Series[Any]":
    if pyarrow.types.is_dictionary(column.type):
        column = column.cast(pyarrow.large_string())
    nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.large_string(): pandas.StringDtype()}
    series: pandas.Series[Any] = column.to_pandas(types_mapper=nullable.get)
    return series


@dataclass(frozen=True)
class _Query:
    sql: str
    parameters: Sequence[object] | Mapping[str, object]
    options: Mapping[str, armtrace.Option]

    def check(self) -> None:
        """Wrong SQL is the caller's mistake, not a bad recording."""
        with closing(sqlite3.connect(":memory:")) as connection:
            armtrace.load(connection)
            connection.execute(f"EXPLAIN {self.sql}", self.parameters)

    def run(self, path: str) -> dict[str, list[Any]]:
        with closing(armtrace.connect(path, **self.options)) as connection:
            cursor = connection.execute(self.sql, self.parameters)
            names = [column[0] for column in cursor.description]
            if len({*names, *_ADDED}) < len(names) + len(_ADDED):
                raise ValueError(f"columns need distinct names other than {list(_ADDED)}, not {names}")
            rows = cursor.fetchall()
        return {name: [row[index] for row in rows] for index, name in enumerate(names)}

    def open_arrow(self, path: str) -> Any:
        """None where Arrow cannot serve the query. SQL then answers, or says what is wrong."""
        select = _PlainSelect.parse(self.sql)
        with suppress(sqlite3.Error):
            return select and select.open(path, self.options)
        return None

    def read(self, path: str) -> Mapping[str, Any]:
        """Each column as a series or a list."""
        if reader := self.open_arrow(path):
            with suppress(OSError):
                table = reader.read_all()
                return {name: _series(table[name]) for name in table.column_names}
        return self.run(path)

    def infer_dtypes(self, paths: Sequence[str]) -> dict[str, str]:
        """From the first recording that gives rows, or an Arrow schema."""
        columns, failure, empty = None, None, 0
        for path in paths:
            if reader := self.open_arrow(path):
                return {field.name: _dtype_of(field.type) for field in reader.schema}
            try:
                columns = self.run(path)
            except sqlite3.Error as error:
                failure = failure or error
                continue
            empty += 1
            if any(columns.values()) or empty == _MAX_EMPTY_SAMPLES:
                break
        if columns is None:
            raise sqlite3.OperationalError(f"the query failed on every recording; the first: {failure}")
        return {name: _DTYPES.get(frozenset(type(value) for value in values if value is not None), "object")
                for name, values in columns.items()}

    def partition(self, path: str, dtypes: Mapping[str, str]) -> pandas.DataFrame:
        try:
            columns, failure = self.read(path), None
        except sqlite3.Error as error:
            columns, failure = {name: [None] for name in dtypes}, str(error)
        count = max(map(len, columns.values()))
        return _frame({**columns, "recording": [path] * count, "error": [failure] * count}, dtypes)


def _frame(columns: Mapping[str, Any], dtypes: Mapping[str, str]) -> pandas.DataFrame:
    frame = pandas.DataFrame()
    for name, dtype in {**dtypes, **_ADDED}.items():
        values = columns.get(name, [])
        series = values if isinstance(values, pandas.Series) else pandas.Series(values, dtype=object)
        try:
            frame[name] = series.astype(pandas.api.types.pandas_dtype(dtype))
        except (TypeError, ValueError) as error:
            raise TypeError(f"the column {name} does not fit {dtype}; give its type in dtypes") from error
    return frame


def query(recordings: armtrace.StrPath | Iterable[armtrace.StrPath], sql: str,
          parameters: Sequence[object] | Mapping[str, object] = (), *,
          dtypes: Mapping[str, str] | None = None, **options: armtrace.Option) -> dask.dataframe.DataFrame:
    """The rows of `sql` on each recording, a partition each, with the columns `recording` and `error` added.

    `recordings` is a glob or a list of paths that the workers can read. One that fails gives a single row
    with the cause in `error`. Column types come from the first few recordings, which are queried at
    once, and are `object` where those give no value; `dtypes` overrides them by name. The options are those
    of armtrace_open.
    """
    if isinstance(recordings, (str, os.PathLike)):
        paths = sorted(glob.glob(os.fspath(recordings), recursive=True))
    else:
        paths = [os.fspath(path) for path in recordings]
    if not paths:
        raise FileNotFoundError(f"no recordings in {recordings}")
    job = _Query(sql, parameters, options)
    job.check()
    types = delayed(job.infer_dtypes)(paths).compute()
    if unknown := set(dtypes or {}) - set(types):
        raise ValueError(f"dtypes names columns that the query lacks: {sorted(unknown)}")
    types.update(dtypes or {})
    # Dask's string conversion would turn the numbers and blobs of an object column into text.
    with dask.config.set({"dataframe.convert-string": False}):
        frame: dask.dataframe.DataFrame = dask.dataframe.from_map(  # type: ignore[no-untyped-call]
            job.partition, paths, args=[types], meta=_frame({}, types), label="armtrace")
    return frame
