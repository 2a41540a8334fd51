"""Rows as an Arrow C stream, straight from the extension. No Arrow library is needed to make one."""

import ctypes
import enum
import functools
import operator
import os
import sqlite3
import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, SupportsIndex, TypeAlias

from armtrace import _runtime

if TYPE_CHECKING:
    import pandas

Value: TypeAlias = SupportsIndex | str | None
Filter: TypeAlias = Value | Iterable[Value] | slice

_CAPSULE_NAME = b"arrow_array_stream"  # capsules point to it
_LEAST, _GREATEST = -2**63, 2**63 - 1


# These three mirror ext/arrow/selection.h.
class _Kind(enum.IntEnum):
    INTEGERS = 0
    TEXTS = 1
    WITHIN = 2
    OUTSIDE = 3


class _Condition(ctypes.Structure):
    _fields_ = [("column", ctypes.c_char_p), ("values", ctypes.POINTER(ctypes.c_int64)), ("count", ctypes.c_size_t),
                ("kind", ctypes.c_int), ("accepts_null", ctypes.c_bool)]


class _Description(ctypes.Structure):
    _fields_ = [("table", ctypes.c_char_p), ("columns", ctypes.POINTER(ctypes.c_char_p)),
                ("column_count", ctypes.c_size_t), ("conditions", ctypes.POINTER(_Condition)),
                ("condition_count", ctypes.c_size_t)]


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi))


@functools.cache
def _extension() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_runtime.PACKAGE / "armtrace.so"))
    library.armtrace_arrow_select.argtypes = [ctypes.c_int64, ctypes.POINTER(_Description), ctypes.c_char_p,
                                              ctypes.c_size_t]
    library.armtrace_arrow_select.restype = ctypes.c_void_p
    library.armtrace_arrow_stream.argtypes = [ctypes.c_void_p]
    library.armtrace_arrow_stream.restype = ctypes.c_void_p
    library.armtrace_arrow_release.argtypes = [ctypes.c_void_p]
    library.armtrace_arrow_release.restype = None
    return library


def _encode(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character")
    return os.fsencode(text)


def _signed(number: SupportsIndex) -> int:
    """An address may be given as SQL has it, or unsigned."""
    value = operator.index(number)
    if not _LEAST <= value < 2**64:
        raise OverflowError(f"{value} does not fit 64 bits")
    return ctypes.c_int64(value).value


def _integers(column: str, kind: _Kind, values: Sequence[int], accepts_null: bool = False) -> _Condition:
    return _Condition(_encode(column), (ctypes.c_int64 * len(values))(*values), len(values), kind, accepts_null)


def _range(column: str, bounds: range | slice) -> _Condition:
    if bounds.step not in (None, 1):
        raise ValueError(f"the range for {column} must have no step")
    first = _LEAST if bounds.start is None else operator.index(bounds.start)
    last = _GREATEST if bounds.stop is None else operator.index(bounds.stop) - 1
    if bounds.stop is None and first > _GREATEST:
        last = 2**64 - 1
    if bounds.start is None and last > _GREATEST:
        first = 0
    if first > last:
        return _integers(column, _Kind.INTEGERS, [])
    if not first <= _GREATEST < last:
        return _integers(column, _Kind.WITHIN, [_signed(first), _signed(last)])
    # It runs on into the addresses that are negative when signed, so it is all but what lies between its ends.
    if _signed(last) + 1 >= first:
        return _integers(column, _Kind.WITHIN, [_LEAST, _GREATEST])
    return _integers(column, _Kind.OUTSIDE, [_signed(last) + 1, first - 1])


def _condition(column: str, wanted: Filter) -> _Condition:
    if isinstance(wanted, (range, slice)):
        return _range(column, wanted)
    if isinstance(wanted, bytes):
        raise TypeError(f"the filter on {column} must hold integers or text, not bytes")
    given = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else list(wanted)
    accepts_null = any(value is None for value in given)
    texts = [_encode(value) for value in given if isinstance(value, str)]
    numbers = [_signed(value) for value in given if value is not None and not isinstance(value, str)]
    if texts and numbers:
        raise TypeError(f"the filter on {column} mixes text and numbers")
    if not texts:
        return _integers(column, _Kind.INTEGERS, numbers, accepts_null)
    addresses = ctypes.cast((ctypes.c_char_p * len(texts))(*texts), ctypes.POINTER(ctypes.c_int64))
    return _Condition(_encode(column), addresses, len(texts), _Kind.TEXTS, accepts_null)


class ArrowRows:
    """What `arrow` returns. Each consumer reads the rows afresh, a batch at a time."""

    def __init__(self, selection: int) -> None:
        self._selection = selection
        weakref.finalize(self, _extension().armtrace_arrow_release, selection)

    def __reduce__(self) -> str:
        raise TypeError("Arrow rows cannot be copied or pickled; read them into a table first")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        stream = _extension().armtrace_arrow_stream(self._selection)
        if not stream:
            raise MemoryError
        return _new_capsule(stream, _CAPSULE_NAME, _extension().armtrace_arrow_destroy_capsule)

    def to_pandas(self) -> "pandas.DataFrame":
        """With nullable integers, which keep every bit of an address, and categorical text. It needs pyarrow."""
        import pandas
        import pyarrow  # type: ignore[import-untyped]
        table = pyarrow.RecordBatchReader.from_stream(self).read_all()
        frame: pandas.DataFrame = table.to_pandas(types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get)
        return frame


def _ticket(connection: sqlite3.Connection, trace: str | os.PathLike[str] | None) -> int:
    cursor = connection.cursor()
    cursor.row_factory = None
    cursor.execute("SELECT armtrace_ticket(CAST(? AS TEXT))", [None if trace is None else os.fsencode(trace)])
    return int(cursor.fetchone()[0])


def arrow(connection: sqlite3.Connection, table: str, columns: Sequence[str] | None = None, *,
          trace: str | os.PathLike[str] | None = None, **filters: Filter) -> ArrowRows:
    """Some columns of one of armtrace's tables, for pyarrow, pandas, Polars, DuckDB and their like.

    A filter is a value, a collection of values, or a range or slice of integers; None stands for NULL. A table's
    parameters are given in the same way. `trace` is a path or a trace's name, and defaults to the current trace.
    """
    conditions = [_condition(column, wanted) for column, wanted in filters.items()]
    description = _Description(table=_encode(table), conditions=(_Condition * len(conditions))(*conditions),
                               condition_count=len(conditions))
    if columns is not None:
        names = [columns] if isinstance(columns, str) else list(columns)
        description.columns = (ctypes.c_char_p * len(names))(*map(_encode, names))
        description.column_count = len(names)
    message = ctypes.create_string_buffer(1024)
    selection = _extension().armtrace_arrow_select(_ticket(connection, trace), description, message, len(message))
    if not selection:
        raise sqlite3.OperationalError(f"armtrace: {message.value.decode(errors='replace')}")
    return ArrowRows(selection)
