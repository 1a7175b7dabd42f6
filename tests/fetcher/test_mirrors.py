"""[[mirror]] changes where an address is fetched from, and nothing else."""

import json

import pytest

from driftcheck.runtime.mirrors import Mirror, find_mirrored
from tests.support.build import chart, crd, publish, write
from tests.support.gitops import results, run

# Nothing listens here, so a request for the original fails.
ORIGINAL = "127.0.0.1:1"


@pytest.mark.parametrize(
    ("original", "replacement", "address", "expected"),
    [
        ("https://a.test", "https://m.test/a/", "https://me:secret@a.test/x?token=t", "https://m.test/a/x"),
        ("https://a.test/", "https://m.test", "https://a.test/x", "https://m.test/x"),
        ("oci://", "https://m.test/oci", "oci://a.test/x", "https://m.test/oci/a.test/x"),
        ("https://a.test/op-", "https://m.test/op-", "https://a.test/op-x", "https://m.test/op-x"),
        ("https://a.test", "https://m.test", "https://a.test.other.test/x", None),
        ("https://a.test/", "https://a.test/copy/", "https://a.test/copy/x", None),
    ],
)
def test_where_an_address_goes(original, replacement, address, expected):
    assert find_mirrored([Mirror(original, replacement)], address) == expected


def test_the_longest_match_wins():
    mirrors = [Mirror("oci://", "oci://all.test"), Mirror("oci://a.test/", "oci://m.test")]
    assert find_mirrored(mirrors, "oci://a.test/x") == "oci://m.test/x"


@pytest.fixture
def mirror(web):
    publish(web, [("1.0.0", "1.0.0", crd())])
    entries = (f'[[mirror]]\nfrom = "{kind}://{ORIGINAL}/"\nto = "{web.url}/charts"\n' for kind in ("http", "oci"))
    write("driftcheck.toml", "".join(entries))
    return web


@pytest.mark.parametrize("source", [f"helm:http://me:hunter2@{ORIGINAL}/widget", f"oci://{ORIGINAL}/widget@1.x"])
def test_the_report_shows_the_original_and_the_mirror_gets_no_credentials(mirror, source):
    (found,) = results("lint", source, code=0)
    assert ORIGINAL in found["candidate"]["source"] and mirror.url not in json.dumps(found)
    assert mirror.requests and "authorization" not in repr(mirror.requests).lower()


def test_a_dependency_comes_from_the_mirror(mirror):
    chart("umbrella", {}, name="all", extra=f"dependencies: [{{name: widget, repository: 'http://{ORIGINAL}'}}]\n")
    assert results("lint", "umbrella", code=0)[0]["crds"] == ["widgets.example.test"]


@pytest.mark.parametrize("keys", ['to = "https://m.test"', 'from = "https://a.test"\nto = "/etc"', "from = 1"])
def test_a_bad_entry_is_refused_with_its_line(keys):
    write("driftcheck.toml", f"[[mirror]]\n{keys}\n")
    assert "driftcheck.toml:1: " in run("lint", write("c.yaml", crd()), code=2).stderr
