"""A Datasette plugin. It does nothing unless the metadata names a trace under plugins.armtrace."""

import sqlite3
from typing import Any

from datasette import hookimpl  # type: ignore[import-untyped]

import armtrace


def prepare_connection(conn: sqlite3.Connection, datasette: Any) -> None:
    options = dict(datasette.plugin_config("armtrace") or {})
    if not options:
        return
    if "trace" not in options:
        raise ValueError('the armtrace plugin needs a "trace" setting: the path of the recording')
    armtrace.load(conn)
    armtrace.open_trace(conn, options.pop("trace"), **options)
    # Visitors write the SQL, and must not reach the server's other files.
    conn.execute("SELECT armtrace_lock()").fetchall()


hookimpl(prepare_connection)  # as a decorator it would erase the function's type
