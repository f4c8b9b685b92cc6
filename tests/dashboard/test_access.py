"""The gate and the share links, over real HTTP, websockets and nginx."""

import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dashboard.server.access import WRONG_KEYS_A_MINUTE
from scoring.core.actors import COMMAND_LINE
from scoring.core.shares import Subject
from scoring.services import deleting
from scoring.store import shares
from tests.support.agents import wait_until
from tests.support.browser import chromium
from tests.support.commands import scoredeck
from tests.support.dashboard import KEY, dashboard, settled
from tests.support.documents import code_blocks
from tests.support.stored import stored

GUARDED = ["/", "/run", "/static/js/x.js", "/media/x.csv", "/_stcore/host-config", "/_stcore/metrics", "/s/x/../../"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with dashboard(env={"SCOREDECK_HOME": str(home)}) as running:
        running.home = home
        yield running


@pytest.fixture(autouse=True)
def home(served, monkeypatch):
    monkeypatch.setenv("SCOREDECK_HOME", str(served.home))
    return served.home


def status(url, path, method="GET", **headers):
    """Sends the path exactly as written."""
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


def cookie(url):
    return requests.get(f"{url}/?key={KEY}", allow_redirects=False).headers["set-cookie"].split(";")[0]


def socket_opens(url, **headers):
    try:
        with connect(f"ws://{urlsplit(url).netloc}/_stcore/stream", additional_headers=headers, proxy=None):
            return True
    except InvalidStatus:
        return False


def test_only_links_and_the_health_check_pass_without_the_key(served):
    assert {path: status(served.url, path) for path in GUARDED} == dict.fromkeys(GUARDED, 401)
    assert status(served.url, "/_stcore/upload_file/a/b", "PUT") == 401
    assert status(served.url, "/_stcore/health") == 200
    assert not socket_opens(served.url)
    name, value = cookie(served.url).split("=")
    for forged in ("", KEY, "9" + value, value[:-1]):
        assert status(served.url, "/", Cookie=f"{name}={forged}") == 401


def test_the_key_becomes_a_cookie_and_leaves_the_address(served):
    reply = requests.get(f"{served.url}/run?run=abc&key={KEY}", allow_redirects=False)
    assert (reply.status_code, reply.headers["location"]) == (303, "/run?run=abc")
    assert "HttpOnly" in reply.headers["set-cookie"]
    assert KEY not in reply.headers["set-cookie"]
    assert (
        requests.get(f"{served.url}//other.example/?key={KEY}", allow_redirects=False).headers["location"]
        == "/other.example/"
    )


def test_other_sites_cannot_use_a_signed_in_browser(served):
    signed_in = {"Cookie": cookie(served.url)}
    assert socket_opens(served.url, **signed_in, Origin=served.url)
    for origin in ("http://127.0.0.1:1", "http://localhost", "null"):
        assert not socket_opens(served.url, **signed_in, Origin=origin)
        assert status(served.url, "/_stcore/upload_file/a/b", "PUT", **signed_in, Origin=origin) == 403
    assert "frame-ancestors 'none'" in requests.get(served.url, headers=signed_in).headers["content-security-policy"]


def test_guessing_is_slowed_for_the_guesser_alone(served):
    guesser = {"X-Forwarded-For": "127.0.0.9"}
    statuses = [status(served.url, "/?key=guess", **guesser) for _ in range(WRONG_KEYS_A_MINUTE + 1)]
    assert statuses == [401] * WRONG_KEYS_A_MINUTE + [429]
    assert status(served.url, f"/?key={KEY}") == 303


def test_the_sign_in_page_returns_to_the_view_that_was_asked_for(served):
    run = stored("+-", "asked for")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{served.url}/run?run={run.id}")
        for key in ("wrong", KEY):
            page.get_by_label("Access key").fill(key)
            page.get_by_role("button", name="Sign in").click()
            if key != KEY:
                expect(page.get_by_role("alert")).to_contain_text("not the access key")
        expect(settled(page).get_by_role("heading", name="asked for", exact=True)).to_be_visible()
        assert page.url == f"{served.url}/run?run={run.id}"


def test_a_viewer_with_a_link_reaches_nothing_else(served, home):
    stored("++", "a secret sibling", experiment="shared")
    run = stored("+-", "the shared one", experiment="shared")
    link = scoredeck("share", run.id, "--json").json
    with chromium() as browser:
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        reply = page.goto(served.url + link["path"])
        page.get_by_text("Question 1").first.click()
        expect(page.get_by_text("Wrong argument")).to_be_visible()
        assert requested == [served.url + link["path"]]
        assert reply.headers["referrer-policy"] == "no-referrer"
        assert "secret sibling" not in reply.text()
        assert (page.locator("a, script, form").count(), page.context.cookies()) == (0, [])
        for path in ("/", f"/run?run={run.id}", f"/?key={link['token']}"):
            assert page.goto(served.url + path).status == 401
    with closing(sqlite3.connect(home / "scoredeck.db")) as store:
        assert link["token"] not in "".join(store.iterdump()) + served.log.read_text()


def test_links_end_when_revoked_expired_or_deleted(served):
    run = stored("+")
    revoked, listed, orphaned = (shares.create(Subject(run.id)) for _ in range(3))
    expiring = shares.create(Subject(run.id), days=1e-9)
    assert [status(served.url, f"/s/{token}") for token in (revoked, listed, orphaned, expiring, "x")] == [200] * 3 + [
        404
    ] * 2
    scoredeck("unshare", shares.listed()[2].id)
    scoredeck("unshare", revoked)
    assert [status(served.url, f"/s/{token}") for token in (revoked, listed, orphaned)] == [404, 404, 200]
    assert "no such link" in scoredeck("unshare", revoked, check=2).stderr
    deleting.delete(COMMAND_LINE, deleting.of_run(run))
    assert status(served.url, f"/s/{orphaned}") == 404
    assert run.spec.version not in scoredeck("links").stdout


def test_an_experiments_link_stays_current(served):
    stored("+" * 8, "v1", experiment="current")
    url = served.url + scoredeck("share", "--experiment", "current", "--json").json["path"]
    assert "v1 passed 100%" in requests.get(url).text
    stored("-" * 8, "v2", experiment="current")
    assert "v2 is worse" in requests.get(url).text


def test_it_works_behind_the_documented_https_proxy(tmp_path):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    public = f"https://localhost:{port}"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    run = stored("+-", "proxied")
    with dashboard(env={"SCOREDECK_PUBLIC_URL": public}) as behind, chromium() as browser:
        [site] = code_blocks("docs/sharing.md", "nginx")
        for documented, here in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/scoredeck": str(tmp_path),
            "/var/log/nginx": str(tmp_path),
            "http://127.0.0.1:8501": behind.url,
        }.items():
            site = site.replace(documented, here)
        folders = "".join(
            f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config = tmp_path / "nginx.conf"
        config.write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ {folders} {site} }}"
        )
        with subprocess.Popen([nginx, "-c", config, "-e", tmp_path / "errors.log"]) as proxy:
            try:
                wait_until((tmp_path / "pid").exists)
                page = browser.new_page(ignore_https_errors=True)
                page.goto(f"{public}/run?run={run.id}&key={KEY}")
                settled(page).get_by_role("button", name="Share").click()
                with page.expect_download() as download:
                    page.get_by_role("button", name="Download the report").click()
                assert "proxied passed 50%" in download.value.path().read_text("utf-8")
                page.get_by_role("button", name="Create a link").click()
                link = page.get_by_test_id("stCode").inner_text().strip()
                assert link.startswith(f"{public}/s/")
                page.goto(f"{public}/new")
                settled(page).get_by_text("Upload a file instead").click()
                upload = {"name": "sent.csv", "mimeType": "text/csv", "buffer": b"question,response\nuploaded,yes\n"}
                with page.expect_response(lambda reply: reply.request.method == "PUT") as uploaded:
                    page.locator("input[type=file]").first.set_input_files(upload)
                assert uploaded.value.ok
                assert [c["secure"] for c in page.context.cookies() if c["name"].startswith("scoredeck")] == [True]
                assert browser.new_page(ignore_https_errors=True).goto(link).ok
            finally:
                proxy.terminate()
    logged = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert "/run" in logged
    assert KEY not in logged
    assert link.rpartition("/")[2] not in logged
