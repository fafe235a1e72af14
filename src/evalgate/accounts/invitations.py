"""Invitations to a project. Each is a link that works once, for one email."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import select

from evalgate.accounts.links import SPENT, hash_of, new_id, new_secret
from evalgate.accounts.members import add_project, members_of
from evalgate.accounts.roles import ROLES, Role
from evalgate.accounts.users import LOCAL, User, add_user
from evalgate.core.fields import email_address
from evalgate.core.refusals import Forbidden, NotFound
from evalgate.store.audit import OPERATOR, Change, change, moved
from evalgate.store.database import DEFAULT_PROJECT, Database
from evalgate.store.team_tables import invitations, members, projects

DAYS = 7
ANYONE = ""


def invite(database: Database, project: str, author: str, email: str, role: Role) -> str:
    """Returns the link's secret."""
    with change(database.of(project), author) as made:
        if not made.connection.scalar(select(projects.c.name).where(projects.c.project_id == project)):
            raise NotFound(f"There is no project {project}.")
        return _invite(made, email_address(email), role)


def invite_first_owner(database: Database) -> str | None:
    """To the default project, which has the command line's runs. None once someone who can sign in owns it."""
    with change(database.of(DEFAULT_PROJECT), OPERATOR) as made:
        add_project(made, "Default", None)
        if any(each.role == "owner" and each.email != LOCAL for each in members_of(made.database, DEFAULT_PROJECT)):
            return None
        return _invite(made, ANYONE, "owner")


def _invite(made: Change, email: str, role: Role) -> str:
    earlier = (invitations.c.project_id == made.database.project) & (invitations.c.email == email)
    made.connection.execute(invitations.delete().where(earlier))
    secret, end = new_secret(), datetime.now(UTC) + timedelta(days=DAYS)
    made.insert(
        invitations, id=new_id(), hash=hash_of(secret), email=email, role=role, author=made.actor, expires_at=end
    )
    made.note("member", "invited", email or "the first owner", role=role)
    return secret


def _open(database: Database, *conditions: Any) -> Sequence[Any]:
    query = select(invitations, projects.c.name).join(projects, projects.c.project_id == invitations.c.project_id)
    with database.reading() as connection:
        return connection.execute(query.where(invitations.c.expires_at > datetime.now(UTC), *conditions)).all()


def invitations_of(database: Database, project: str) -> Sequence[Any]:
    return _open(database, invitations.c.project_id == project)


def invitation(database: Database, secret: str, email: str | None = None) -> Any:
    """With its project's name. If `email` is given, it must be the invited one."""
    if not (found := _open(database, invitations.c.hash == hash_of(secret))):
        raise NotFound(SPENT)
    if email is not None and found[0].email not in (ANYONE, email.strip().lower()):
        raise Forbidden(f"This invitation is for {found[0].email}.")
    return found[0]


def sign_up(database: Database, secret: str, email: str, **credential: str) -> tuple[User, str]:
    """A new account, and the project. It is one transaction, so that one invitation never makes two."""
    invitation(database, secret, email)
    with database.writing("users") as connection:
        user = add_user(database.within(connection), email, **credential)
        return user, accept(database.within(connection), secret, user)


def accept(database: Database, secret: str, user: User) -> str:
    """Returns the project. It never lowers the role of someone who is a member already."""
    project: str = invitation(database, secret).project_id
    with change(database.of(project), user.email) as made:
        role = invitation(made.database, secret, user.email).role
        made.connection.execute(invitations.delete().where(invitations.c.hash == hash_of(secret)))
        before = next((each.role for each in members_of(made.database, project) if each.user_id == user.id), None)
        role = max(role, before or role, key=ROLES.index)
        made.connection.execute(members.delete().where(members.c.project_id == project, members.c.user_id == user.id))
        made.insert(members, user_id=user.id, role=role)
        made.note("member", "accepted the invitation of", user.email, role=moved(before, role))
    return project


def withdraw(database: Database, project: str, actor: str, invitation_id: str) -> None:
    with change(database.of(project), actor) as made:
        this = invitations.delete().where(invitations.c.project_id == project, invitations.c.id == invitation_id)
        if (email := made.connection.scalar(this.returning(invitations.c.email))) is None:
            raise NotFound("This project has no such invitation.")
        made.note("member", "withdrew the invitation of", email or "the first owner")
