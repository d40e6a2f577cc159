"""A scratch database on the PostgreSQL server that ISTOK_TEST_POSTGRES names; `.ci/services` starts one."""

import os
import uuid
from contextlib import contextmanager

import pytest


@contextmanager
def team_environment():
    postgres, chroma = os.environ.get("ISTOK_TEST_POSTGRES"), os.environ.get("ISTOK_TEST_CHROMA")
    if not (postgres and chroma):
        pytest.skip("team mode needs ISTOK_TEST_POSTGRES and ISTOK_TEST_CHROMA")
    import psycopg

    name = f"istok_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
    try:
        yield {"ISTOK_DATABASE_URL": f"{postgres.rpartition('/')[0]}/{name}", "ISTOK_CHROMA_URL": chroma}
    finally:
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
