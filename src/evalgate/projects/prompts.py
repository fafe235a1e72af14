"""A project's prompt. A version's text never changes, and one version at most is active."""

from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import select

from evalgate.core.fields import one_line
from evalgate.projects.apart import apart
from evalgate.projects.project import PAGE, Page, Project
from evalgate.projects.vetting import vet_prompt
from evalgate.store.audit import moved
from evalgate.store.store import Damaged
from evalgate.store.team_tables import prompt_versions as versions

State = Literal["draft", "active", "archived"]


class NewState(Struct, frozen=True, forbid_unknown_fields=True):
    state: State


def add_version(project: Project, text: str, note: str = "", state: State = "draft") -> int:
    apart(vet_prompt, text)
    note = note.strip() and one_line(note, "note")
    with project.changing() as (project, made):
        row = {"number": (number := made.next_number(versions)), "hash": project.store.add_prompt(text)}
        made.insert(versions, state="draft", note=note, author=project.actor, created_at=datetime.now(UTC), **row)
        made.note("prompt", "wrote the prompt", f"v{number}", note=note, hash=row["hash"])
        set_state(project, number, state)
    return number


def set_state(project: Project, number: int, state: State) -> None:
    """Making one active archives the one that was."""
    with project.changing() as (project, made):
        if (version := one_version(project, number)).state == state:
            return
        if state == "active" and (former := active_version(project)):
            set_state(project, former.number, "archived")
        this = versions.update().where(project.ours(versions), versions.c.number == number)
        made.connection.execute(this.values(state=state))
        verb = {"active": "activated", "archived": "archived", "draft": "made a draft of"}[state]
        made.note("prompt", f"{verb} the prompt", f"v{number}", state=moved(version.state, state))


def one_version(project: Project, number: int) -> Any:
    return project.one(select(versions).where(project.ours(versions), versions.c.number == number), "prompt version")


def active_version(project: Project) -> Any:
    return project.first(select(versions).where(project.ours(versions), versions.c.state == "active"))


def list_versions(project: Project, page: int, size: int = PAGE) -> Page[Any]:
    """The newest first."""
    return project.page(select(versions).where(project.ours(versions)).order_by(versions.c.number.desc()), page, size)


def numbers_by_hash(project: Project) -> dict[str, int]:
    query = select(versions.c.hash, versions.c.number).where(project.ours(versions)).order_by(versions.c.number)
    return dict(map(tuple, project.rows(query)))


def text_of(project: Project, version: Any) -> str:
    if (text := project.store.intact_text(version.hash)) is None:
        raise Damaged(f"The text of the prompt v{version.number} was edited or removed.")
    return text
