"""People, their passwords and their own projects."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from threading import Semaphore
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import ColumnElement, Connection, select

from evalgate.accounts import attempts, links
from evalgate.accounts.members import add_project, withdraw_invitations
from evalgate.core.errors import Invalid
from evalgate.core.fields import email_address
from evalgate.core.refusals import Conflict, NotFound, SignedOut
from evalgate.store import team_tables as tables
from evalgate.store.audit import change
from evalgate.store.database import DEFAULT_PROJECT, Database
from evalgate.store.team_tables import sessions, users

LOCAL = "you@localhost"  # the one person on a laptop, who signs in by link
SHORTEST, LONGEST = 10, 1000  # a password

_ARGON2 = PasswordHasher()
_HASHING = Semaphore(4)  # each takes 64 MB


class User(NamedTuple):
    id: str
    email: str
    password: str | None  # its hash
    identity: str | None
    home: str


def find_user(database: Database, condition: ColumnElement[bool]) -> User | None:
    with database.reading() as connection:
        row = connection.execute(select(*users.c[User._fields]).where(condition)).first()
    return User(*row) if row else None


def user_with(database: Database, *, id: str = "", email: str = "") -> User:
    if user := find_user(database, users.c.id == id if id else users.c.email == email.strip().lower()):
        return user
    raise NotFound(f"There is no account {email or id}.")


def add_user(database: Database, email: str, *, password: str | None = None, identity: str | None = None) -> User:
    """With a private project."""
    email, hashed = email_address(email), None if password is None else _hashed(password)
    if email == LOCAL and (password or identity):
        raise Invalid("give an email address of your own.", "email")
    user = User(links.new_id(), email, hashed, identity, DEFAULT_PROJECT if email == LOCAL else links.new_id())
    with change(database.of(user.home), email, lock="users") as made:
        if find_user(made.database, users.c.email == email):
            raise Conflict("There is an account with this email already. Sign in with it.")
        made.connection.execute(users.insert(), user._asdict() | {"created_at": datetime.now(UTC)})
        made.note("account", "created the account", email)
        add_project(made, "Default" if email == LOCAL else _name_of_home(email), user.id)
    return user


def give_new_home(database: Database, user: User) -> str:
    """For someone who was removed from every project, their own too. Returns its id."""
    with change(database.of(home := links.new_id()), user.email) as made:
        made.connection.execute(users.update().where(users.c.id == user.id).values(home=home))
        add_project(made, _name_of_home(user.email), user.id)
    return home


def _name_of_home(email: str) -> str:
    return f"{email.partition('@')[0]}'s project"


def local_user(database: Database) -> User:
    return find_user(database, users.c.email == LOCAL) or add_user(database, LOCAL)


def by_password(database: Database, email: str, password: str, address: str) -> User:
    """`address` is the client's. A wrong email takes as long as a wrong password."""
    email = email.strip().lower()
    attempts.count_attempt(database, address, email)
    user = find_user(database, users.c.email == email) if email.isprintable() else None
    with _HASHING, suppress(VerificationError):
        if _ARGON2.verify((user and user.password) or _nobodys(), password[: LONGEST + 1]) and user:
            attempts.forgive(database, address, email)
            return user
    raise SignedOut("The email or the password is wrong.")


def password_link(database: Database, user: User, actor: str) -> str:
    """Returns its secret."""
    with change(database.of(user.home), actor) as made:
        made.note("account", "made a link to reset the password of", user.email)
        return links.make_link(made.database, "password", user.id)


def set_password(database: Database, user: User, password: str, link: str | None = None) -> None:
    """`link` is the secret of the one that allowed it."""
    hashed = _hashed(password)
    with change(database.of(user.home), user.email) as made:
        if link is not None:
            links.spend(made.connection, "password", link)
        made.connection.execute(users.update().where(users.c.id == user.id).values(password=hashed))
        _end_sessions_and_links(made.connection, user)
        made.note("account", "changed the password of" if link is None else "reset the password of", user.email)


def set_identity(database: Database, user: User, identity: str) -> None:
    with change(database.of(user.home), user.email, lock="users") as made:
        if find_user(made.database, (users.c.identity == identity) & (users.c.id != user.id)):
            raise Conflict("That identity belongs to another account here.")
        made.connection.execute(users.update().where(users.c.id == user.id).values(identity=identity))
        made.note("account", "connected single sign-on to", user.email)


def remove_user(database: Database, user: User, actor: str) -> None:
    """What they made stays, under their name."""
    with database.writing() as connection:
        theirs = tables.members.delete().where(tables.members.c.user_id == user.id)
        projects = connection.scalars(theirs.returning(tables.members.c.project_id)).all()
        _end_sessions_and_links(connection, user)
        connection.execute(users.delete().where(users.c.id == user.id))
        for project in sorted(projects):
            with change(database.within(connection).of(project), actor) as made:
                withdraw_invitations(made, user.email)
                made.note("member", "removed the account", user.email)


def _end_sessions_and_links(connection: Connection, user: User) -> None:
    connection.execute(tables.links.delete().where(tables.links.c.subject == user.id))
    connection.execute(sessions.delete().where(sessions.c.user_id == user.id))


def _hashed(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise Invalid(f"a password has {SHORTEST} to {LONGEST:,} characters.", "password")
    with _HASHING:
        return _ARGON2.hash(password)


@cache
def _nobodys() -> str:
    return _ARGON2.hash(links.new_secret())
