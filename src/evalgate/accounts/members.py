"""Projects, and who has which role in them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, select

from evalgate.accounts.links import new_id
from evalgate.accounts.roles import Member, Role
from evalgate.core.codec import encode
from evalgate.core.fields import one_line
from evalgate.core.policy import Policy
from evalgate.core.refusals import Conflict, NotFound
from evalgate.store.audit import Change, change, moved
from evalgate.store.database import Database
from evalgate.store.team_tables import invitations, members, projects, users


def add_project(made: Change, name: str, owner: str | None) -> None:
    """The one that the change is of, unless it is there. It allows simulated verdicts, so that it needs no key."""
    if made.connection.scalar(select(projects.c.name).where(projects.c.project_id == made.database.project)) is None:
        made.insert(projects, name=name, policy=encode(Policy(allow_simulated=True)))
        made.note("project", "created the project", name)
    if owner:
        made.insert(members, user_id=owner, role="owner")


def new_project(database: Database, name: str, owner: Member) -> str:
    with change(database.of(project := new_id()), owner.actor) as made:
        add_project(made, one_line(name, "name", 100), owner.user_id)
    return project


def memberships(database: Database, *conditions: ColumnElement[bool]) -> Sequence[Any]:
    """Each has project_id, name, user_id, email and role."""
    query = (
        select(members.c.project_id, projects.c.name, members.c.user_id, users.c.email, members.c.role)
        .join(projects, projects.c.project_id == members.c.project_id)
        .join(users, users.c.id == members.c.user_id)
    )
    with database.reading() as connection:
        return connection.execute(query.where(*conditions).order_by(projects.c.name, users.c.email)).all()


def members_of(database: Database, project: str) -> Sequence[Any]:
    return memberships(database, members.c.project_id == project)


def set_role(database: Database, by: Member, user_id: str, role: Role | None) -> None:
    """None removes the member. Invitations do not outlast their author's right to make them."""
    with change(database.of(by.project), by.actor) as made:
        everyone = {each.user_id: each for each in members_of(made.database, by.project)}
        if (member := everyone.pop(user_id, None)) is None:
            raise NotFound("This project has no such member.")
        if role != "owner" and not any(other.role == "owner" for other in everyone.values()):
            raise Conflict("A project needs an owner. Make someone else one first.")
        if role != "owner":
            withdraw_invitations(made, member.email)
        theirs = (members.c.project_id == by.project) & (members.c.user_id == user_id)
        made.connection.execute((members.update().values(role=role) if role else members.delete()).where(theirs))
        made.note("member", "changed the role of" if role else "removed", member.email, role=moved(member.role, role))


def withdraw_invitations(made: Change, author: str) -> None:
    theirs = invitations.delete().where(
        invitations.c.project_id == made.database.project, invitations.c.author == author
    )
    emails = made.connection.scalars(theirs.returning(invitations.c.email)).all()
    made.note_each("member", "withdrew the invitation of", {email: {} for email in emails})
