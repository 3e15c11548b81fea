"""Work that a user's process does once, and that a thousand tests need not each do again."""

import os
import secrets
import sqlite3
import threading
from functools import cache

import httpcore2
import sqlite_utils.db

from annotator.store import connection

_connect = sqlite3.connect
_database = connection._database
_default_ssl_context = httpcore2.default_ssl_context
_copying = threading.Lock()


def take():
    # Splitting the schema into statements is most of the time that a migration takes.
    split = sqlite_utils.db._iter_complete_sql_statements
    sqlite_utils.db._iter_complete_sql_statements = cache(lambda sql: tuple(split(sql)))
    connection._database = _from_a_blank_study
    httpcore2.default_ssl_context = _ssl_context


def _from_a_blank_study(opened, stored_format, **options):
    """A new study starts as a copy of one that the real migrations made.

    Tests that replace `sqlite3.connect`, to watch or break statements, get the migrations too.
    """
    if stored_format == 0 and sqlite3.connect is _connect:
        with _copying:
            _blank_study(*opened.execute("PRAGMA page_size").fetchone()).backup(opened)
        query = "UPDATE about SET value = ? WHERE name = 'study_id'"
        opened.execute(query, [secrets.token_hex(8)])
        stored_format = connection.FORMAT
    return _database(opened, stored_format, **options)


@cache
def _blank_study(page_size):
    blank = _connect(":memory:", isolation_level=None, check_same_thread=False)
    blank.execute(f"PRAGMA page_size = {page_size}")
    _database(blank, 0, views=False)
    return blank


def _ssl_context(**options):
    """Each judge's client would parse the certificate of every authority again."""
    return _ssl_context_for(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"), **options)


@cache
def _ssl_context_for(_file, _folder, **options):
    return _default_ssl_context(**options)
