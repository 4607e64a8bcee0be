import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Barrier

import pytest
from databases import new_postgres

from casecast import CasecastError

pytest.importorskip("sqlalchemy")
from casecast.monitor.errors import Unavailable
from casecast.monitor.live import Monitor

OPEN = {"case": "7", "activity": "Open", "timestamp": "2024-03-01T09:00:00Z"}


@contextmanager
def other_connection(address):
    if "://" in address:
        with pytest.importorskip("psycopg").connect(address, autocommit=True) as connection:
            yield connection
    else:
        with closing(sqlite3.connect(address, isolation_level=None)) as connection:
            yield connection


def with_default(address, setting):
    with other_connection(address) as connection:
        connection.execute(f"ALTER DATABASE {address.rpartition('/')[2]} SET {setting}")


def test_commits_wait_for_the_disk(monitor):
    setting = {"sqlite": ("PRAGMA synchronous", 2), "postgresql": ("SHOW synchronous_commit", "on")}
    query, durable = setting[monitor.database.engine.name]
    with monitor.database.writing() as connection:
        assert connection.exec_driver_sql(query).scalar() == durable


def test_a_database_from_a_newer_release_is_refused(monitor, database):
    with monitor.database.writing() as connection:
        connection.exec_driver_sql("UPDATE casecast_state SET version = 99")
    with pytest.raises(CasecastError, match=r"schema version 99.*Upgrade casecast"):
        Monitor(database)


@pytest.mark.parametrize("address", ["", "mysql://u:secret@db/x", "postgresql://u:secret@more@db:x/y"])
def test_a_bad_address_is_refused_without_its_password(address):
    with pytest.raises(CasecastError, match="postgresql://USER") as refusal:
        Monitor(address)
    assert "secret" not in str(refusal.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "claims.csv").write_text("case,activity\n" * 100)
    with pytest.raises(CasecastError, match="not a database"):
        Monitor(path)
    assert path.read_text() == "case,activity\n" * 100


@pytest.mark.parametrize("lock", ["UPDATE casecast_state SET id = 1", "LOCK TABLE casecast_events IN SHARE MODE"])
def test_a_lock_held_elsewhere_refuses_posts_and_shows_in_the_health_check(database, monkeypatch, lock):
    for wait in "LOCK_WAIT", "HEALTH_WAIT":
        monkeypatch.setattr(f"casecast.monitor.database.{wait}", 0.2)
    with closing(Monitor(database)) as monitor, other_connection(database) as other:
        other.execute("BEGIN")
        other.execute(lock if "://" in database else "DELETE FROM casecast_events")
        with ThreadPoolExecutor(8) as pool:
            jobs = [pool.submit(monitor.post, [OPEN]) for _ in range(7)] + [pool.submit(monitor.database.obstacle)]
        assert all(isinstance(job.exception(), Unavailable) and "locked" in str(job.exception()) for job in jobs)
        other.execute("ROLLBACK")
        assert (monitor.database.obstacle(), monitor.post([OPEN])["stored"]) == (None, 1)


def test_a_read_only_database_is_read_and_says_why_it_takes_nothing(postgres_url):
    with closing(Monitor(address := new_postgres(postgres_url))) as monitor:
        monitor.post([OPEN])
    with_default(address, "default_transaction_read_only = on")
    with closing(Monitor(address)) as monitor:
        monitor.look()
        assert (len(monitor.log()), "read-only" in monitor.database.obstacle()) == (1, True)
        with pytest.raises(Unavailable, match="read-only"):
            monitor.post([OPEN | {"case": "8"}])


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_take_turns_whatever_the_default_isolation(postgres_url, level):
    with_default(address := new_postgres(postgres_url), f"default_transaction_isolation = '{level}'")
    with closing(Monitor(address)) as one, closing(Monitor(address)) as other, ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda case: (one, other)[case % 2].post([OPEN | {"case": case // 2}]), range(40))
        assert sum(answer["stored"] for answer in answers) == len(one.log()) == 20


def test_a_latin1_database_takes_what_it_can_hold_and_names_the_cause_for_the_rest(postgres_url):
    with closing(Monitor(new_postgres(postgres_url, "ENCODING LATIN1 TEMPLATE template0"))) as monitor:
        monitor.upload("case,activity,timestamp\nÅ,Prüfen,2024-03-01".encode(), name="受付.csv")
        with pytest.raises(CasecastError, match=r"cannot hold this text.*LATIN1") as refusal:
            monitor.post([OPEN, OPEN | {"activity": "受付"}])
        assert not isinstance(refusal.value, Unavailable)
        assert monitor.log().events.row(0)[:2] == ("Å", "Prüfen")
        assert (monitor.store.state().events, monitor.store.uploads()[0]["name"]) == (1, "受付.csv")


def test_many_open_a_new_file_at_once(tmp_path):
    start = Barrier(4)

    def opened(path):
        start.wait(60)
        Monitor(path).close()

    with ThreadPoolExecutor(4) as pool:
        for number in range(25):
            list(pool.map(opened, [tmp_path / f"{number}.db"] * 4))
