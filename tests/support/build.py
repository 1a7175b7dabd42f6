"""Small CRDs and charts, and the real command."""

import copy
import gzip
import hashlib
import json
import os
import subprocess
from pathlib import Path

import yaml

from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.archives import pack
from tests.support import warm
from tests.support.toolbox import ROOT, SERVER, need

PRESERVE = "x-kubernetes-preserve-unknown-fields"
NAME = "widgets.example.test"
STRING = {"type": "string"}
FREE = {"type": "object", PRESERVE: True}
BARE = {"type": "object"}
DEMO = ROOT / "examples" / "demo"


def obj(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def version(x=STRING, name="v1", **fields):
    return {"name": name, "served": True, "storage": True, "schema": {"openAPIV3Schema": obj(spec=obj(x=x))}} | fields


def crd(x=STRING, *, plural="widgets", annotations=None, **spec):
    """A CRD whose .spec.x has the given schema."""
    names = {"kind": plural[:-1].title(), "plural": plural}
    return copy.deepcopy(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.example.test"} | ({"annotations": annotations} if annotations else {}),
            "spec": {"group": "example.test", "scope": "Namespaced", "names": names, "versions": [version(x)]} | spec,
        }
    )


def webhook(**client):
    return {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}}


def widget(x, name="w"):
    return {"apiVersion": "example.test/v1", "kind": "Widget", "metadata": {"name": name}, "spec": {"x": x}}


def parsed(body):
    return Crd(DocumentReader().file("crd.json", json.dumps(body).encode())[0])


def as_yaml(*documents):
    return "---\n".join(yaml.safe_dump(json.loads(json.dumps(item)), sort_keys=False) for item in documents).encode()


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode() if isinstance(content, str) else as_yaml(content)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(as_bytes(content))
    return str(path)


def chart_files(files, version="1.0.0", app="1.0.0", name="widget", extra=""):
    return {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\nappVersion: {app}\n{extra}"} | files


def chart(directory, files, **details):
    for name, content in chart_files(files, **details).items():
        write(Path(directory, name), content)
    return str(directory)


def tgz(files):
    return gzip.compress(pack({name: as_bytes(content) for name, content in files.items()}), mtime=0)


def packaged(files, name="widget", **details):
    return tgz({f"{name}/{path}": content for path, content in chart_files(files, name=name, **details).items()})


def publish(server, charts, path="/charts"):
    """Serve a Helm repository of (version, appVersion, CRD) triples. Returns the chart's source."""
    entries = []
    for number, app, body in charts:
        data = server.files[f"{path}/w-{number}.tgz"] = packaged({"templates/crd.yaml": body}, version=number, app=app)
        entries.append(
            {
                "name": "widget",
                "version": number,
                "appVersion": app,
                "urls": [f"w-{number}.tgz"],
                "digest": hashlib.sha256(data).hexdigest(),
            }
        )
    server.files[f"{path}/index.yaml"] = as_yaml({"apiVersion": "v1", "entries": {"widget": entries}})
    return f"helm:{server.url}{path}/widget"


def git(*arguments, at="."):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "init.defaultBranch=main"]
    return subprocess.run(
        ["git", "-C", str(at), *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(at=".", tag=None):
    git("init", "-q", at=at)
    git("add", "-A", at=at)
    git("commit", "-q", "--allow-empty", "-m", "change", at=at)
    if tag:
        git("tag", "-a", tag, "-m", tag, at=at)


COMMAND = warm.COMMAND
"""For a test that is about the process itself, and so starts it on its own."""


def run(*arguments, code=None, stdin=b"", **environment):
    """Run the command, check its exit status if `code` is given, and return it with its output as text."""
    if "--prove" in arguments:
        need(*SERVER)
    done = warm.run_command(list(map(str, arguments)), stdin, os.environ | environment)
    lines = done.stderr.decode().splitlines(keepends=True)
    done.log = "".join(line for line in lines if line.startswith("debug: "))
    done.stdout, done.stderr = done.stdout.decode(), "".join(line for line in lines if not line.startswith("debug: "))
    assert "Traceback" not in done.stderr, done.stderr
    assert code in (None, done.returncode), done.stdout[-3000:] + done.stderr
    return done


def results(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options).stdout)["results"]


def result(*arguments, **options):
    (only,) = results(*arguments, **options)
    return only


def rules(found):
    """The rules of the findings above info, from the API's report or from a result in JSON."""
    if isinstance(found, dict):
        assert found["error"] is None
        return sorted(finding["rule"] for finding in found["findings"] if finding["severity"] != "info")
    assert found.results[0].error is None
    return sorted(finding.rule for finding in found.results[0].findings if finding.severity != "info")


def error(report):
    assert report.exit_code == 2
    return report.results[0].error


def cases(name):
    return [json.loads(line) for line in (ROOT / "tests" / "cases" / name).read_text().splitlines()]
