"""Helm's release records are read as the real Helm 3 and Helm 4 write them."""

import base64
import gzip
import json

import pytest

from driftcheck.helm.release_record import CorruptRecordError, decode_record
from driftcheck.inputs.release_records import protect_values, read_release_records
from driftcheck.normalizer.definition import HelmReleaseId
from driftcheck.runtime.context import Runtime
from tests.rollout.parts import CRDS, OBJECT, SETTINGS, hook
from tests.support.build import as_bytes, chart, crd, widget

RELEASE = HelmReleaseId("default", "r")
SECRET = "s3cr3t-t0ken"
SECRETS = "/api/v1/namespaces/default/secrets"


def read(namespace=None):
    with Runtime() as runtime:
        return read_release_records(runtime, "", namespace)


def as_secret(data):
    return {"data": {"release": base64.b64encode(base64.b64encode(data)).decode()}}


@pytest.mark.parametrize("major", [3, 4])
def test_the_record_is_that_of_the_last_deployed_revision(cluster, major):
    files = {CRDS: crd(), OBJECT: widget("{{ .Values.token }}"), "templates/h.yaml": hook("test", widget("a", "h"))}
    assert cluster.helm("install", "r", chart("c", files), "--set", f"token={SECRET}", major=major).returncode == 0
    refused = chart("c", {OBJECT: widget(5)}, version="2.0.0")
    assert cluster.helm("upgrade", "r", refused, major=major).returncode == 1

    found = read()
    record = found.records[RELEASE]
    assert (record.chart_metadata["version"], record.values, found.unchecked) == ("1.0.0", {"token": SECRET}, ())
    assert record.files[CRDS] == as_bytes(crd())
    assert [(each.file, each.body) for each in record.find_objects("example.test")] == [(OBJECT, widget(SECRET))]
    assert b"name: h" in record.hooks
    assert SECRET not in repr(found)
    with Runtime() as runtime:
        protect_values(runtime.secrets, record)
        assert SECRET not in runtime.secrets.hide(f'It has "{SECRET}".')


def test_records_that_are_corrupt_or_uninstalled(cluster):
    for name in ("r", "broken", "gone"):
        assert cluster.helm("install", name, chart("c", SETTINGS)).returncode == 0
    assert cluster.helm("uninstall", "gone", "--keep-history").returncode == 0
    assert cluster.call("PATCH", f"{SECRETS}/sh.helm.release.v1.broken.v1", as_secret(b"\x1f\x8b cut")).code == 200
    found = read("default")
    assert (list(found.records), list(found.corrupt)) == ([RELEASE], [HelmReleaseId("default", "broken")])
    assert read("kube-public") == ({}, {}, None)


@pytest.mark.parametrize(
    "secret",
    [{}, {"data": {"release": "!"}}, as_secret(SECRET.encode()), as_secret(gzip.compress(b'{"name": 1}'))],
    ids=["empty", "not base64", "not JSON", "not a release"],
)
def test_a_corrupt_record_is_not_quoted(secret):
    with pytest.raises(CorruptRecordError, match=r"^it is damaged, too large, or not in Helm's format$"):
        decode_record(secret)


def test_a_manifest_that_a_post_renderer_left_without_comments():
    release = {"name": "r", "namespace": "default", "version": 1, "info": {"status": "deployed"}}
    release |= {"chart": {"metadata": {"name": "c"}}, "manifest": as_bytes(widget("a")).decode()}
    record = decode_record(as_secret(json.dumps(release).encode()))
    assert [each.body for each in record.find_objects("example.test")] == [widget("a")]
