"""A project's API tokens."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import select

from evalgate.accounts.links import hash_of, new_id, new_secret
from evalgate.accounts.roles import Member
from evalgate.core.fields import one_line
from evalgate.core.refusals import NotFound
from evalgate.store.audit import change
from evalgate.store.database import Database
from evalgate.store.team_tables import tokens

TokenRole = Literal["viewer", "editor"]


def make_token(database: Database, by: Member, name: str, role: TokenRole) -> str:
    """Returns its secret, which is not kept."""
    secret, name = f"evalgate_{new_secret()}", one_line(name, "name", 100)
    with change(database.of(by.project), by.actor) as made:
        row = {"id": new_id(), "hash": hash_of(secret), "author": by.actor, "created_at": datetime.now(UTC)}
        made.insert(tokens, name=name, role=role, **row)
        made.note("token", "created the token", name, role=role, id=row["id"])
    return secret


def holder_of(database: Database, secret: str) -> Member | None:
    with database.reading() as connection:
        token = connection.execute(select(tokens).where(tokens.c.hash == hash_of(secret))).first()
    return Member(token.project_id, token.role, f"token {token.name} ({token.id})", None) if token else None


def tokens_of(database: Database, project: str) -> Sequence[Any]:
    with database.reading() as connection:
        return connection.execute(select(tokens).where(tokens.c.project_id == project).order_by(tokens.c.name)).all()


def revoke(database: Database, by: Member, token_id: str) -> None:
    with change(database.of(by.project), by.actor) as made:
        this = tokens.delete().where(tokens.c.project_id == by.project, tokens.c.id == token_id)
        if (name := made.connection.scalar(this.returning(tokens.c.name))) is None:
            raise NotFound("This project has no such token.")
        made.note("token", "revoked the token", name, id=token_id)
