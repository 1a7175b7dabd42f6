import time

import pytest

import driftcheck
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.github import connect
from tests.support.build import BARE, FREE, as_yaml, chart, crd, error, publish, rules, run, tgz, write
from tests.support.servers import WORKFLOW_TOKEN

RELEASE = "github:acme/widget"
GOOD, OTHER = as_yaml(crd(FREE)), as_yaml(crd(BARE))


def check(source=RELEASE, app="1.0.0", **options):
    return driftcheck.check(source, chart("chart", {"crds/c.yaml": GOOD}, app=app), **options)


def matched(report):
    assert rules(report) == []
    return report.results[0].reference.version


@pytest.mark.parametrize(
    ("app", "tags", "source", "expected"),
    [
        ("1.10", ["1.1", "v1.10"], RELEASE, "v1.10"),
        ("v1.0.0", ["1.0.0"], RELEASE, "1.0.0"),
        ("1.0.0", ["v1.0.0", "1.0.0"], RELEASE, "1.0.0"),
        ("v1.0.0", ["operator/v1.0.0"], RELEASE + "@operator/v{version}", "operator/v1.0.0"),
        ("1.0.0", ["v1.0.0", "v2.0.0"], RELEASE + "@2.0.0", "v2.0.0"),
    ],
)
def test_the_release_is_the_charts_app_version(github, app, tags, source, expected):
    for tag in tags:
        github.release("acme/widget", tag, {"crds.yaml": GOOD})
    assert matched(check(source, app)) == expected


def test_with_no_version_anywhere_the_highest_stable_release_counts_across_pages(github):
    for number in (*range(5, 130), 0):
        github.release("acme/widget", f"v1.{number}.0", {"crds.yaml": GOOD})
    github.release("acme/widget", "v2.0.0", {"crds.yaml": OTHER}, draft=True)
    github.release("acme/widget", "v3.0.0", {"crds.yaml": OTHER}, prerelease=True)
    assert matched(driftcheck.check(RELEASE, write("c.yaml", GOOD))) == "v1.129.0"


def test_a_commit_id_of_digits_is_not_the_newest_release(github):
    for tag, crds in {"4815162": OTHER, "2023.12.1": OTHER, "2024.01.5": GOOD}.items():
        github.release("acme/widget", tag, {"crds.yaml": crds})
    assert matched(driftcheck.check(RELEASE, write("c.yaml", GOOD))) == "2024.01.5"


def test_a_list_of_releases_that_github_cuts_short(github, web):
    github.deepest = 100
    for number in range(150, 0, -1):
        github.release("acme/widget", f"v1.{number}.0", {"crds.yaml": GOOD})
    for offline in (False, True):
        assert matched(driftcheck.check(RELEASE, write("c.yaml", GOOD), offline=offline)) == "v1.150.0"
    run("history", "--release", RELEASE, "--chart", publish(web, [("1.0.0", "1.1.0", GOOD)]), code=0)


def test_an_ip_allow_list_refuses_the_token_but_not_the_public(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", WORKFLOW_TOKEN)
    github.has_allow_list = True
    github.release("acme/widget", "v1.0.0", {"crds.yaml": GOOD})
    assert matched(check()) == matched(driftcheck.check(RELEASE, write("c.yaml", GOOD))) == "v1.0.0"
    github.private.add("acme/widget")
    assert "IP allow list" in error(check())


def test_a_pinned_release_chooses_the_newest_chart_for_it(github, web):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": GOOD})
    source = publish(web, [("0.9.0", "1.0.0", OTHER), ("0.10.0", "1.0.0", GOOD), ("0.11.0", "2.0.0", OTHER)])
    assert driftcheck.check(RELEASE + "@v1.0.0", source).results[0].candidate.version == "0.10.0"


@pytest.mark.parametrize(
    ("assets", "selector"),
    [
        ({"w-CRDs.yaml": GOOD, "w-crds.yaml.sig": b"\x00", "all.yaml": OTHER, "crds-failed.yaml": b""}, ""),
        ({"install.yaml": GOOD, "core.yml": GOOD, "w.tar.gz": b"binary"}, ""),
        ({"crds.tar.gz": tgz({"crds/a.yaml": GOOD})}, ""),
        ({"a-crds.yaml": OTHER, "b-1.0.0.yaml": GOOD}, "#b-{version}.y*"),
    ],
)
def test_which_assets_are_read(github, assets, selector):
    github.release("acme/widget", "v1.0.0", assets)
    assert matched(check(RELEASE + selector)) == "v1.0.0"


def test_the_paged_list_is_consulted_where_the_embedded_one_may_be_cut(github):
    github.release("acme/widget", "v1.0.0", {f"bin-{number}": b"x" for number in range(120)} | {"crds.yaml": GOOD})
    github.embedded_assets = 3
    assert matched(check()) == "v1.0.0"


@pytest.mark.parametrize(
    ("assets", "selector", "words"),
    [
        (
            {"standard-crds.yaml": GOOD, "experimental-crds.yaml": OTHER},
            "",
            ["standard-crds.yaml", "experimental-crds.yaml", "#"],
        ),
        ({"w.exe": b"x"}, "", ["w.exe", "git:"]),
        ({"crds.yaml": GOOD}, "#other.yaml", ["other.yaml", "crds.yaml"]),
        ({"install.yaml": b"kind: Pod\n"}, "", ["no CRDs", "Pod", "install.yaml"]),
    ],
)
def test_no_usable_asset_is_an_error_that_lists_them(github, assets, selector, words):
    github.release("acme/widget", "v1.0.0", assets)
    message = error(check(RELEASE + selector))
    assert message.startswith(RELEASE) and all(word in message for word in words)


def test_a_missing_release_names_the_tags_that_were_tried(github):
    assert "1.0.0 or v1.0.0" in error(check())


def test_the_token_reaches_the_api_through_a_rename_and_never_the_storage_host(github, monkeypatch):
    github.release("acme/renamed", "v1.0.0", {"crds.yaml": GOOD})
    github.renamed["acme/widget"] = "acme/renamed"
    github.private.add("acme/renamed")
    assert "not permitted" in error(check())
    monkeypatch.setenv("GH_TOKEN", WORKFLOW_TOKEN + "\n")
    assert matched(check()) == "v1.0.0"
    assert [request.headers.get("authorization") for request in github.storage.requests] == [None]


def test_the_token_goes_to_no_other_source_and_is_never_printed(github, web):
    web.files["/c.yaml"] = GOOD
    github.fail("tags", (401, {}, {"message": "Bad credentials: wrong-token"}))
    done = run("diff", RELEASE + "@v1", f"{web.url}/c.yaml", code=2, GITHUB_TOKEN="wrong-token")
    assert "GITHUB_TOKEN" in done.stderr and "wrong-token" not in done.stdout + done.stderr
    assert "authorization" not in web.requests[0].headers


def test_a_token_is_only_for_the_host_that_it_was_given_for(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", WORKFLOW_TOKEN)
    with Runtime() as runtime:
        clients = [connect(runtime.http, host) for host in (None, "github.com", "git.example.test")]
    assert [(client.api, client.has_token) for client in clients] == [
        (github.url, True),
        ("https://api.github.com", False),
        ("https://git.example.test/api/v3", False),
    ]


@pytest.mark.parametrize(
    ("digests", "served", "word"),
    [(True, GOOD.replace(b"Namespaced", b"namespaced"), "digest"), (False, GOOD[:-9], "bytes")],
)
def test_a_download_that_is_not_what_was_promised_is_an_error(github, digests, served, word):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": GOOD}, digests=digests)
    github.storage.files["/1"] = served
    assert word in error(check())
    github.storage.files["/1"] = GOOD
    assert matched(check())


def test_an_asset_uploaded_again_is_fetched_again_and_an_unchanged_one_is_not(github):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": GOOD}, digests=False)
    assert matched(check()) and matched(check())
    assert len(github.storage.requests) == 1
    assert "if-none-match" in github.requests[-1].headers
    github.release("acme/widget", "v1.0.0", {"crds.yaml": OTHER}, digests=False)
    assert rules(check()) == ["other-fields-kept"]


def test_a_spent_quota_says_when_it_resets_and_is_not_retried(github):
    github.quota = 0
    message = error(check())
    assert "resets at" in message and time.strftime("%Y-%m-", time.gmtime(time.time() + 1800)) in message
    assert len(github.requests) == 1


def test_a_short_secondary_limit_is_waited_out_and_a_missing_permission_is_not(github):
    github.release("acme/widget", "1.0.0", {"crds.yaml": GOOD})
    github.fail("tags", (403, {"Retry-After": 1}, {"message": "secondary rate limit"}))
    assert matched(check())
    github.fail("tags", (403, {"X-Accepted-GitHub-Permissions": "contents=read"}, {"message": "no"}))
    assert "contents=read" in error(check())
    github.fail("tags", (429, {"Retry-After": 3600}, {"message": "secondary rate limit"}))
    assert "resets at" in error(check())
    github.fail("tags", (200, {}, b"<html>Sign in</html>"))
    assert "login page" in error(check())
