"""Reads and edits traces with SQLite itself."""

import sqlite3
from contextlib import closing


def query(trace, sql):
    """Its rows. The trace may be in use, and is not changed."""
    with closing(sqlite3.connect(f"{trace.as_uri()}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


def column(trace, sql):
    return [value for (value,) in query(trace, sql)]


def count(trace, kind):
    """How many entries of a kind it has."""
    return column(trace, f"SELECT count(*) FROM entries WHERE kind = '{kind}'")[0]


def meta(trace):
    return dict(query(trace, "SELECT key, value FROM meta"))


def edit(trace, statements):
    with closing(sqlite3.connect(trace)) as database:
        database.executescript(statements)


def edit_meta(trace, key, expression):
    """Sets a value, and leaves no checksum to show that."""
    update = f"UPDATE meta SET value = {expression} WHERE key = '{key}'"
    edit(trace, f"{update}; DELETE FROM meta_checksums WHERE key = '{key}'")
