import socket
import struct
import time

import pytest

import driftcheck
from driftcheck import limits
from tests.support.build import as_yaml, crd, error, rules

GOOD = as_yaml(crd(), crd(plural="gadgets"))


def reset(handler, request):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()


def cut(handler, request):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(GOOD) + as_yaml(crd()))


def stall(handler, request):
    cut(handler, request)
    time.sleep(2)


def drip(handler, request):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    for _ in range(30):
        handler.wfile.write(b"#")
        time.sleep(0.1)


def flood(handler, request):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    for _ in range(limits.DOWNLOAD_BYTES // limits.MIB + 2):
        handler.wfile.write(b"#" * limits.MIB)


@pytest.fixture
def source(web):
    web.files["/c.yaml"] = GOOD
    return f"{web.url}/c.yaml"


@pytest.mark.parametrize(
    "fault",
    [
        (502, {}, b""),
        (429, {"Retry-After": 0}, b""),
        (503, {"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}, b""),
        reset,
        cut,
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_error(web, source, fault):
    web.fail("", fault, times=2)
    assert driftcheck.lint(source).results[0].crds_compared == 2
    web.fail("", fault, times=99)
    assert error(driftcheck.lint(source)).startswith(source)
    assert len(web.requests) == 3 + 1 + limits.RETRIES


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (stall, "stalled"),
        (drip, "longer than the limit"),
        ((200, {}, b"<!DOCTYPE html><title>Sign in</title>"), "login page"),
        ((503, {"Retry-After": 3600}, b""), "3600"),
        ((200, {"Content-Length": limits.DOWNLOAD_BYTES + 1}, b""), "MiB; DRIFTCHECK_SIZE_FACTOR=2"),
        ((302, {"Location": "file:///etc/hostname"}, b""), "not HTTPS"),
    ],
)
def test_faults_that_are_not_retried(web, source, monkeypatch, fault, words):
    monkeypatch.setenv("DRIFTCHECK_TIMEOUT", "1")
    web.fail("", fault)
    assert words in error(driftcheck.lint(source))
    assert len(web.requests) == 1
    assert "not in the cache" in error(driftcheck.lint(source, offline=True))
    assert rules(driftcheck.lint(source)) == []


@pytest.mark.huge
def test_an_endless_download_and_endless_redirects(web, source):
    web.fail("", flood)
    assert "larger than the limit" in error(driftcheck.lint(source))
    web.fail("", (302, {"Location": "/c.yaml"}, b""), times=20)
    assert "redirects" in error(driftcheck.lint(source))
