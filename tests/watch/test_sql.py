import pytest

from evalgate.core.errors import Invalid
from evalgate.watch.sql import vetted

DIALECTS = ["duckdb", "clickhouse", "postgres"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        ("SELECT * FROM logs", 50),
        ("SELECT id FROM logs LIMIT 5;", 5),
        ("SELECT id FROM logs LIMIT 1000000", 50),
        ("SELECT id FROM logs LIMIT -1", 50),
        ("SELECT id FROM logs WHERE lower(output) LIKE '%aspirin%' AND model IN ('a', 'b') ORDER BY id DESC", 50),
        ("SELECT model, count(*), avg(latency_ms) FROM logs GROUP BY model HAVING count(*) > 1", 50),
        ("SELECT id FROM logs WHERE timestamp > now() - INTERVAL '1 hour'", 50),
        ("SELECT id FROM logs /* INTO OUTFILE 'x' */", 50),
    ],
)
def test_a_select_on_the_log_table_is_bounded(sql, limit, dialect):
    written = vetted(sql, "logs", dialect)
    assert written.endswith(f" LIMIT {limit}")
    assert "OUTFILE" not in written


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "sql",
    [
        "",
        "SELECT 1",
        "DROP TABLE logs",
        "DELETE FROM logs",
        "INSERT INTO logs SELECT * FROM logs",
        "COPY logs TO 'out.csv'",
        "SELECT * FROM logs; SELECT * FROM logs",
        "SELECT * FROM logs INTO OUTFILE 'out.csv'",
        "SELECT * INTO other FROM logs",
        "SELECT * FROM logs FOR UPDATE",
        "SELECT * FROM logs SETTINGS readonly = 0",
        "SELECT * FROM users",
        "SELECT * FROM other.logs",
        "SELECT * FROM 'notes.csv'",
        "SELECT * FROM file('notes.csv')",
        "SELECT * FROM read_csv('notes.csv') AS logs",
        "SELECT * FROM logs, logs",
        "SELECT * FROM logs JOIN users USING (id)",
        "SELECT * FROM logs UNION ALL SELECT * FROM users",
        "WITH logs AS (SELECT * FROM users) SELECT * FROM logs",
        "SELECT (SELECT 1) FROM logs",
        "SELECT id FROM logs WHERE id IN users",
        "SELECT ('ann', 90) IN (hr.pay) FROM logs",
        "SELECT id FROM logs WHERE id NOT IN ((users))",
        "SELECT file('notes.csv') FROM logs",
        "SELECT pg_read_file('notes.csv') FROM logs",
        "SELECT other.lower(id) FROM logs",
        "SELECT id FROM logs ORDER BY sleep(3)",
        "SELECT repeat(id, 1000000000) FROM logs",
        "SELECT 'unclosed FROM logs",
        pytest.param(f"SELECT {'(' * 1500}1{')' * 1500} FROM logs", id="deep"),
        pytest.param(f"SELECT '{'x' * 5000}' FROM logs", id="long"),
    ],
)
def test_anything_else_is_refused(sql, dialect):
    with pytest.raises(Invalid):
        vetted(sql, "logs", dialect)
