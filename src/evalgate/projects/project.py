"""A project, as one of its members sees it. Every statement about it is held to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import ColumnElement, FromClause, Select, select

from evalgate.core.codec import decode, encode
from evalgate.core.fields import one_line
from evalgate.core.policy import Policy
from evalgate.core.refusals import NotFound
from evalgate.store.audit import Change, change, moved
from evalgate.store.database import Database
from evalgate.store.store import Store
from evalgate.store.team_tables import audit, projects

T = TypeVar("T")
U = TypeVar("U")
Query = Select[*tuple[Any, ...]]

PAGE = 50


class Page(NamedTuple, Generic[T]):
    items: Sequence[T]
    number: int
    has_more: bool

    def of(self, items: Sequence[U]) -> "Page[U]":
        """The same page, with other items in place of its own."""
        return Page(items, self.number, self.has_more)


def page_of(items: Sequence[T], number: int, size: int = PAGE) -> Page[T]:
    """`items` has one more than fits, if there is another page."""
    return Page(items[:size], number, len(items) > size)


class Project:
    def __init__(self, database: Database, actor: str) -> None:
        self.database, self.actor, self.id = database, actor, database.project
        self.store = Store(database)

    def ours(self, table: FromClause) -> ColumnElement[bool]:
        return table.c.project_id == self.id

    def rows(self, query: Query) -> Sequence[Any]:
        with self.database.reading() as connection:
            return connection.execute(query).all()

    def first(self, query: Query) -> Any:
        """None if there is no row."""
        return next(iter(self.rows(query.limit(1))), None)

    def one(self, query: Query, noun: str) -> Any:
        if row := self.first(query):
            return row
        raise NotFound(f"This project has no such {noun}.")

    def page(self, query: Query, number: int, size: int = PAGE) -> Page[Any]:
        return page_of(self.rows(query.limit(size + 1).offset((number - 1) * size)), number, size)

    @contextmanager
    def changing(self, lock: str | None = None) -> Iterator[tuple["Project", Change]]:
        """All that is done through the project that it gives is one transaction."""
        with change(self.database, self.actor, lock) as made:
            yield Project(made.database, self.actor), made

    def policy(self) -> Policy:
        saved = self.one(select(projects.c.policy).where(self.ours(projects)), "policy")
        return msgspec.json.decode(saved.policy, type=Policy)


def configure(project: Project, name: str, policy: Policy) -> None:
    with project.changing() as (project, made):
        old = project.one(select(projects).where(project.ours(projects)), "name")
        name = one_line(name, "name", 100)
        before, after = decode(old.policy) | {"name": old.name}, decode(encode(policy)) | {"name": name}
        if changed := differences(before, after):
            made.connection.execute(
                projects.update().where(project.ours(projects)).values(name=name, policy=encode(policy))
            )
            made.note("project", "changed the settings of", name, **changed)


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The old and the new value of each key that changed."""
    return {key: moved(before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def audit_trail(project: Project, page: int, topic: str = "", actor: str = "", subject: str = "") -> Page[Any]:
    """The newest first."""
    narrowed = [audit.c.topic == topic] if topic else []
    for column, words in ((audit.c.actor, actor), (audit.c.subject, subject)):
        narrowed += [column.icontains(words, autoescape=True)] if words else []
    return project.page(select(audit).where(project.ours(audit), *narrowed).order_by(audit.c.number.desc()), page)
