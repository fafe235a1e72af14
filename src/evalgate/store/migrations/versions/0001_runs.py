"""Runs, with their cases, prompts, plans and results."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def upgrade() -> None:
    op.create_table(
        "runs",
        _key("project_id"),
        _key("id"),
        _required("suite"),
        _required("target"),
        _required("created_at", sa.DateTime(timezone=True)),
        sa.Column("verdict", sa.Text),
        _required("digest"),
        _required("snapshot", sa.LargeBinary),
        sa.Column("summary", sa.LargeBinary),
    )
    op.create_index("runs_by_time", "runs", ["project_id", "created_at"])
    for name in ("cases", "prompts"):
        op.create_table(name, _key("project_id"), _key("hash"), _required("body", sa.LargeBinary))
    op.create_table(
        "batches",
        _key("project_id"),
        _key("run_id"),
        _key("number", sa.Integer),
        _required("digest"),
        _required("body", sa.LargeBinary),
    )
    op.create_table(
        "results",
        _key("project_id"),
        _key("run_id"),
        _key("position", sa.Integer),
        _key("sample", sa.Integer),
        _required("case_id"),
        _required("purpose"),
        _required("status"),
        sa.Column("score", sa.Double),
        _required("erred", sa.Boolean),
        _required("digest"),
        _required("evidence", sa.LargeBinary),
    )
