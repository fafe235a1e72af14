"""Listing, writing, archiving and importing cases."""

from evalgate.core.errors import Invalid
from evalgate.files.text import MB
from evalgate.projects import cases, transfer
from evalgate.web.case_form import as_fields, as_written
from evalgate.web.routes import Routes, TooLarge
from evalgate.web.visit import Reply, Visit

routes = Routes()

MAX_UPLOAD = 32 * MB


@routes.page("/cases")
def case_list(visit: Visit) -> Reply:
    search = visit.query("q"), visit.query("category"), visit.query("priority")
    found = cases.find_cases(visit.project, visit.page_number, *search, archived=bool(visit.query("archived")))
    return visit.show("cases.html", found=found, counts=cases.counts(visit.project), is_narrowed=any(search))


@routes.action("/cases", "editor", again=case_list)
def act_on_ticked(visit: Visit) -> Reply:
    if not (keys := visit.fields("key")[:1000]):
        raise Invalid("tick some cases first.")
    if visit.field("do") == "run":
        return visit.go("/runs/new", cases=",".join(keys))
    cases.set_archived(visit.project, keys, is_archived := visit.field("do") == "archive")
    return visit.go("/cases", "archived" if is_archived else "restored")


@routes.page("/cases/new", "editor")
def new_case(visit: Visit) -> Reply:
    model = cases.one_case(visit.project, key).written() if (key := visit.query("like")) else {}
    saved = as_fields({name: value for name, value in model.items() if name not in ("id", "archived")})
    return visit.show("case.html", kept=None, saved=saved)


@routes.action("/cases/new", "editor", again=new_case)
def create_case(visit: Visit) -> Reply:
    cases.add_case(visit.project, as_written(visit))
    return visit.go("/cases/new" if visit.field("then") == "another" else "/cases", "saved")


@routes.page("/cases/import", "editor")
def import_page(visit: Visit) -> Reply:
    return visit.show("import.html", imported=None, limit=MAX_UPLOAD // MB)


@routes.action("/cases/import", "editor", again=import_page, upload=MAX_UPLOAD)
def import_file(visit: Visit) -> Reply:
    name, content = visit.uploads.get("file", ("", b""))
    if len(content) > MAX_UPLOAD:
        raise TooLarge(MAX_UPLOAD)
    imported = transfer.import_cases(
        visit.project, name, content, visit.field("input").strip(), bool(visit.field("replace"))
    )
    return visit.show("import.html", imported=imported, limit=MAX_UPLOAD // MB)


@routes.page("/cases/{key:str}")
def case_page(visit: Visit, key: str) -> Reply:
    kept = cases.one_case(visit.project, key)
    return visit.show("case.html", kept=kept, saved=as_fields(kept._replace(archived=False).written()))


@routes.action("/cases/{key:str}", "editor", again=case_page)
def edit_case(visit: Visit, key: str) -> Reply:
    cases.edit_case(visit.project, key, as_written(visit), visit.field("version"))
    return visit.go("/cases", "saved")
