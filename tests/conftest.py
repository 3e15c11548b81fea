from functools import cache
from pathlib import Path

import pytest
import sqlite_utils.db
from hypothesis import settings

from tests.desk import Desk

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# Splitting the schema into statements is most of the time that a new study takes.
_split = sqlite_utils.db._iter_complete_sql_statements
sqlite_utils.db._iter_complete_sql_statements = cache(lambda sql: tuple(_split(sql)))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and harness output that may sit beside a checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
