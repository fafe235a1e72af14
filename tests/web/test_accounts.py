import html
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from served import PASSWORD, Person, Served, words_of
from sqlalchemy import select
from support import Project, free_port, numbered

from evalgate.accounts.oidc import verified_email
from evalgate.store.store import Store
from evalgate.store.team_tables import OF_ACCOUNTS


def is_in(person):
    return person.get("/api/project").status_code == 200


def test_on_a_laptop_one_link_shows_the_stored_runs_once(project):
    run = project.replay({"c0": "ok"}, numbered(1)).run().run
    with Served(project.folder, team=False) as served:
        me = served.local()
        assert "Ship" in me.words("/") and run.id in me.words(f"/runs/{run.id}")
        assert not is_in(served.local())
        assert Person(served.url).get("/sign-up").status_code == 403
        assert served.stop() == 0


def test_another_address_than_loopback_needs_a_url(project):
    done = project.cli("serve", "--host", "0.0.0.0")
    assert (done.returncode, "give --url" in done.stderr) == (2, True)


def test_a_mistake_in_the_server_file_names_its_line(project):
    project.write("evalgate-server.yaml", "port: 1\nopen_singup: true\n")
    assert 'evalgate-server.yaml:2: unknown key "open_singup". Did you mean' in project.cli("serve").stderr


def test_with_sign_up_closed_people_come_by_invitation(project):
    with Served(project.folder) as served:
        stranger = Person(served.url)
        assert stranger.submit("/sign-up", "/sign-in", email="a@example.com", password=PASSWORD).status_code == 403
        first = served.person(served.link)
        assert (first.project, Person(served.url).get(served.link).status_code) == ("default", 404)
        link = first.secret("/settings/invitations", email="Bo@Example.com", role="reviewer")
        assert stranger.submit(link, link, email="eve@example.com", password=PASSWORD).status_code == 403
        bo = served.person(link, "bo@example.com")
        assert bo.api("GET /project")["role"] == "reviewer" and "bo's project" in bo.words("/account")
        assert "accepted the invitation of bo@example.com" in first.trail()
        assert "default       reviewer  bo@example.com" in served.cli("accounts").stdout

        bo.submit(served.cli("accounts", "--owner", bo.email, "default", "--url", served.url).stdout.strip())
        assert bo.api("GET /project")["role"] == "owner"
        bo.submit("/account/projects", name="Mine")
        link = bo.secret("/settings/invitations", email="cto@example.com", role="owner")
        assert stranger.submit(link, link, email="cto@example.com", password=PASSWORD).status_code == 403


def test_one_invitation_makes_one_account(project):
    with Served(project.folder) as served:

        def claim(number):
            fields = {"email": f"p{number}@example.com", "password": PASSWORD}
            return Person(served.url).submit(served.link, "/sign-in", **fields).status_code

        with ThreadPoolExecutor(6) as threads:
            assert sorted(threads.map(claim, range(6))) == [303, 404, 404, 404, 404, 404]
        assert len(set(re.findall(r"p\d@", served.cli("accounts").stdout))) == 1


def test_a_password_is_checked_and_a_session_ends_on_the_server(team, owner):
    again = Person(team.url, owner.email.upper())
    refused = again.sign_in("not the password")
    assert (refused.status_code, again.email in refused.text, "not the password" in refused.text) == (401, True, False)
    planted = dict(again.cookies)
    assert again.sign_in(path="/sign-in?next=//other.example").headers["location"] == "/"
    cookie = dict(again.cookies)
    assert is_in(again) and not is_in(Person(team.url, cookies=planted))
    again.submit("/sign-out")
    assert not is_in(Person(team.url, cookies=cookie)) and is_in(owner)


def test_guesses_are_limited_even_when_made_at_once(team, owner):
    with ThreadPoolExecutor(7) as threads:
        codes = list(threads.map(lambda _: Person(team.url, owner.email).sign_in("a guess").status_code, range(14)))
    assert sorted(codes) == [401] * 10 + [429] * 4
    assert Person(team.url, owner.email).sign_in().status_code == 429


def test_the_operator_resets_a_password_which_ends_every_session(team, owner):
    link = team.cli("accounts", "--reset", owner.email, "--url", team.url).stdout.strip()
    again = Person(team.url, owner.email)
    assert "10 to 1,000 characters" in words_of(again.submit(link, link, password="short"))
    again.submit(link, link, password="another long password")
    assert is_in(again) and not is_in(owner) and owner.get(link).status_code == 404
    assert (owner.sign_in().status_code, owner.sign_in("another long password").status_code) == (401, 303)
    assert owner.submit("/account/password", current="wrong", password=PASSWORD).status_code == 401
    owner.submit("/account/password", current="another long password", password=PASSWORD)
    assert is_in(owner) and not is_in(again)


def test_a_removed_member_or_account_or_token_is_out_at_once(team, owner):
    second, token, project = owner.invite(team, "owner"), owner.token(), owner.project
    pending = second.secret("/settings/invitations", email="friend@example.com", role="owner")
    settings = owner.get("/settings").text
    theirs, ours = (re.search(rf"{p.email}</span>\s*<form[^>]*action=\"(.*?)\"", settings)[1] for p in (second, owner))
    owner.submit(theirs, remove="1")
    assert second.project != project and second.get(pending).status_code == 404
    assert owner.submit(ours, role="viewer").status_code == 409
    owner.submit(re.search(r"/settings/tokens/\w+", settings)[0])
    assert team.cli("accounts", "--remove", second.email).returncode == 0
    assert not is_in(token) and not is_in(second)


def test_a_new_password_ends_a_link_to_reset_it(team, owner):
    link = team.cli("accounts", "--reset", owner.email, "--url", team.url).stdout.strip()
    owner.submit("/account/password", current=PASSWORD, password="another long password")
    assert Person(team.url).get(link).status_code == 404


def test_someone_who_was_removed_from_their_only_project_can_still_sign_in(team, owner):
    second, lost = owner.invite(team, "owner"), owner.project
    theirs = re.search(rf"{owner.email}</span>\s*<form[^>]*action=\"(.*?)\"", second.get("/settings").text)[1]
    second.submit(theirs, remove="1")
    owner.sign_in()
    assert is_in(owner) and owner.project != lost
    owner.submit("/account/password", current=PASSWORD, password="another long password")
    assert f"changed the password of {owner.email}" in set(owner.trail()) - set(second.trail())


def test_a_form_from_one_project_does_not_land_in_another(owner):
    stale = owner.csrf()
    owner.submit("/account/projects", name="Second")
    assert owner.post("/prompts/new", data={"csrf": stale, "text": "Hello."}).status_code == 403


def test_no_secret_is_stored_or_logged(team, owner):
    link = owner.secret("/settings/invitations", email="x@example.com", role="viewer")
    secrets = [PASSWORD, owner.token().value, link.rpartition("/")[2], *owner.cookies.values()]
    owner.get(link)
    with Store(team.database, "*") as store, store.database.reading() as connection:
        stored = repr([connection.execute(select(table)).all() for table in OF_ACCOUNTS])
    assert "$argon2id$" in stored
    assert [secret for secret in secrets if secret in stored + team.said + owner.get("/api/audit").text] == []


@pytest.fixture(scope="module")
def with_sso(gitea, tmp_path_factory):
    """Gitea is the provider."""
    issuer, token = gitea
    admin = httpx.Client(base_url=f"{issuer}/api/v1", headers={"authorization": f"token {token}"}, timeout=60)
    for email in ("in@corp.example", "out@example.com", "guest@example.com", "old@corp.example"):
        user = {"username": email.partition("@")[0], "email": email, "password": PASSWORD}
        admin.post("/admin/users", json=user | {"must_change_password": False}).raise_for_status()
    app = {
        "name": "EvalGate",
        "confidential_client": True,
        "redirect_uris": [f"http://127.0.0.1:{(port := free_port())}/sso/callback"],
    }
    made = admin.post("/user/applications/oauth2", json=app).raise_for_status().json()
    oidc = {"issuer": issuer, "client_id": made["client_id"], "client_secret": "${S}", "domains": ["corp.example"]}
    Project(folder := tmp_path_factory.mktemp("sso")).write("evalgate-server.yaml", {"oidc": oidc})
    with Served(folder, port=port, S=made["client_secret"]) as served:
        served.first = served.person(served.link)
        yield served


def way_back(person, name, start="/sso"):
    """Signs in at the provider, and grants access if it asks."""
    leaving = httpx.URL(person.get(start).headers["location"])
    assert "code_challenge" in leaving.params

    def hidden(page):
        return {
            name: html.unescape(value) for name, value in re.findall(r'hidden" name="(\w+)" value="(.*?)"', page.text)
        }

    with httpx.Client(base_url=leaving.copy_with(raw_path=b"/"), timeout=60) as there:
        there.post("/user/login", data=hidden(there.get("/user/login")) | {"user_name": name, "password": PASSWORD})
        if not (reply := there.get(leaving)).is_redirect:
            reply = there.post("/login/oauth/grant", data=hidden(reply) | {"granted": "true"})
    return reply.headers["location"]


def test_single_sign_on_admits_a_listed_domain_and_knows_the_person_again(with_sso):
    one, two = Person(with_sso.url), Person(with_sso.url)
    assert one.get(way_back(one, "in", "/sso?next=/cases")).headers["location"] == "/cases"
    two.get(way_back(two, "in"))
    assert one.project == two.project


def test_single_sign_on_does_not_open_sign_up(with_sso):
    person = Person(with_sso.url)
    assert person.get(way_back(person, "out")).status_code == 403 and not is_in(person)


def test_the_way_back_works_once_and_only_in_the_browser_that_left(with_sso):
    person, other = Person(with_sso.url), Person(with_sso.url)
    address = way_back(person, "in")
    assert [each.get(address).status_code for each in (other, person, person)] == [404, 303, 404]


def test_an_invitation_can_be_taken_up_by_single_sign_on(with_sso):
    link, guest = (
        with_sso.first.secret("/settings/invitations", email="guest@example.com", role="viewer"),
        Person(with_sso.url),
    )
    guest.get(way_back(guest, "guest", f"/sso?next={httpx.URL(link).path}"))
    assert guest.project == "default"


def test_an_account_is_connected_by_its_owner_and_never_by_its_email(with_sso):
    link = with_sso.first.secret("/settings/invitations", email="old@corp.example", role="viewer")
    old, again = with_sso.person(link, "old@corp.example"), Person(with_sso.url)
    assert again.get(way_back(again, "old")).status_code == 409
    old.get(way_back(old, "old", f"/sso?connect={old.csrf()}"))
    again.get(way_back(again, "old"))
    assert "old@corp.example" in again.words("/account")


@pytest.mark.parametrize(
    ("claims", "email"), [({"email_verified": True}, "a@b.c"), ({"email_verified": "false"}, None), ({}, None)]
)
def test_only_a_verified_email_is_believed(claims, email):
    assert verified_email({"email": "A@b.c", **claims}) == email
