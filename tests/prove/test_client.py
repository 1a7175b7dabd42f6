"""A server that is slow, busy or broken says nothing about a CRD or an object."""

import pytest

from driftcheck.errors import CheckError
from driftcheck.model import Deployer
from driftcheck.prove.client import ApiClient
from driftcheck.prove.refusals import try_create
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.runtime.access import Access
from driftcheck.runtime.context import Runtime
from tests.support.build import FREE, crd, parsed, widget

WIDGETS = parsed(crd(FREE))
CREATED = (201, {}, {})


@pytest.fixture
def client(web):
    with Runtime() as runtime:
        yield ApiClient(runtime.http, Access(web.url, None, is_ours=True))


@pytest.mark.parametrize(("status", "words"), [(429, "too many"), (503, "unavailable"), (500, "it is shutting down")])
def test_a_busy_server_is_asked_again(web, client, status, words):
    web.fail("POST", (status, {}, {"message": words}), times=5)
    web.fail("POST", CREATED)
    assert (try_create(client, WIDGETS, Deployer.HELM), len(web.requests)) == (None, 6)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((500, {}, {"message": "etcdserver: request timed out"}), "failed with HTTP 500: etcdserver"),
        ((504, {}, b"Timeout"), "failed with HTTP 504: Timeout"),
        ((503, {}, {}), "did not take a request within 1 s"),
        (None, "lost its API server"),
    ],
)
def test_a_failure_is_not_a_refusal(web, client, monkeypatch, answer, said):
    monkeypatch.setenv("DRIFTCHECK_TIMEOUT", "1")
    web.fail("POST", answer, times=100)
    with pytest.raises(CheckError, match=said):
        try_create(client, WIDGETS, Deployer.HELM)


def test_a_crd_that_is_never_served_is_an_error(web, client, monkeypatch):
    monkeypatch.setenv("DRIFTCHECK_TIMEOUT", "1")
    web.fail("POST", CREATED)
    with pytest.raises(CheckError, match=r"did not start serving widgets\."):
        run_trials(client, [Trial(None, WIDGETS, widget({}))])
