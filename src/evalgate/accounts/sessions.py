"""Server-side sessions. The browser holds only a random secret."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import select

from evalgate.accounts.links import hash_of, new_secret
from evalgate.accounts.members import memberships
from evalgate.accounts.roles import Member
from evalgate.accounts.users import User, give_new_home
from evalgate.core.refusals import NotFound
from evalgate.store.database import Database
from evalgate.store.team_tables import members, sessions, users

LIFETIME = timedelta(days=14)


class SignedIn(NamedTuple):
    member: Member
    projects: Sequence[Any]  # all of the user's memberships


def start_session(database: Database, user: User, project: str | None = None) -> str:
    """Returns its secret. By default it is in a project that the user shares with others, if there is one."""
    secret, now = new_secret(), datetime.now(UTC)
    theirs = [each.project_id for each in memberships(database, members.c.user_id == user.id)]
    if not theirs:
        project = give_new_home(database, user)
    project = project or next((other for other in theirs if other != user.home), user.home)
    row = {"hash": hash_of(secret), "user_id": user.id, "chosen_project": project, "expires_at": now + LIFETIME}
    with database.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_at < now))
        connection.execute(sessions.insert(), row)
    return secret


def signed_in(database: Database, secret: str) -> SignedIn | None:
    """The role is read afresh each time, so a change to it holds at once."""
    query = select(sessions.c.user_id, sessions.c.chosen_project).join(users, users.c.id == sessions.c.user_id)
    with database.reading() as connection:
        current = query.where(sessions.c.hash == hash_of(secret), sessions.c.expires_at > datetime.now(UTC))
        session = connection.execute(current).first()
        theirs = memberships(database.within(connection), members.c.user_id == session.user_id) if session else ()
    if not (session and theirs):
        return None
    chosen = next((each for each in theirs if each.project_id == session.chosen_project), theirs[0])
    return SignedIn(Member(chosen.project_id, chosen.role, chosen.email, chosen.user_id), theirs)


def choose_project(database: Database, secret: str, project: str) -> None:
    if not (now := signed_in(database, secret)) or all(each.project_id != project for each in now.projects):
        raise NotFound("You are not a member of that project.")
    with database.writing() as connection:
        connection.execute(sessions.update().where(sessions.c.hash == hash_of(secret)).values(chosen_project=project))


def end_session(database: Database, secret: str) -> None:
    with database.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.hash == hash_of(secret)))
