"""Query Arm SPE and ETM traces with SQL, through the standard sqlite3 module."""

import os
import sqlite3
from collections.abc import Sequence
from typing import TypeAlias

from armtrace import _runtime
from armtrace._arrow import ArrowRows, Filter, arrow

__all__ = ["ArrowRows", "Filter", "Option", "StrPath", "arrow", "connect", "load", "loadable_path", "open_trace"]

StrPath: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = StrPath | int | Sequence[StrPath] | None


def loadable_path() -> str:
    """The path of the bundled extension."""
    return str(_runtime.PACKAGE / "armtrace.so")


def load(connection: sqlite3.Connection) -> None:
    """Adds armtrace's tables and functions to a connection, and leaves extension loading switched off."""
    if not hasattr(connection, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            "this Python's sqlite3 module cannot load extensions. Use your distribution's Python "
            "(/usr/bin/python3) or conda-forge's, or rebuild it with --enable-loadable-sqlite-extensions "
            "(for pyenv, put that in PYTHON_CONFIGURE_OPTS)")
    _runtime.provide()
    connection.enable_load_extension(True)
    try:
        # With the suffix, SQLite reports a missing dependency as a missing armtrace.so.so.
        connection.load_extension(loadable_path().removesuffix(".so"))
    finally:
        connection.enable_load_extension(False)


def open_trace(connection: sqlite3.Connection, path: StrPath, **options: Option) -> str:
    """Calls armtrace_open and returns its summary. A list repeats its option, and None leaves it out."""
    arguments = [os.fspath(path)]
    for key, option in options.items():
        if option is not None:
            values = [option] if isinstance(option, (str, int, os.PathLike)) else option
            arguments += [f"{key}={item if isinstance(item, int) else os.fspath(item)}" for item in values]
    # As bytes, because a file's name need not be UTF-8.
    placeholders = ", ".join(["CAST(? AS TEXT)"] * len(arguments))
    cursor = connection.cursor()
    cursor.row_factory = None
    cursor.execute(f"SELECT CAST(armtrace_open({placeholders}) AS BLOB)", list(map(os.fsencode, arguments)))
    return os.fsdecode(cursor.fetchone()[0])


def connect(path: StrPath, **options: Option) -> sqlite3.Connection:
    """An in-memory database with the trace open. The options are those of armtrace_open."""
    connection = sqlite3.connect(":memory:")
    try:
        load(connection)
        open_trace(connection, path, **options)
    except BaseException:
        connection.close()
        raise
    return connection
