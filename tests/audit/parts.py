"""What the tests of `audit` share."""

import os
import shlex
import sys
from pathlib import Path

from tests.support.build import STRING, chart, crd, obj, results, version

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
CRDS = "crds/widgets.yaml"
OLD, NEW = obj(a=STRING), obj(a=STRING, b=STRING)


def install(cluster, name, files, *flags, major=4, verb="install", **details):
    directory = chart(f"{name}-{os.urandom(4).hex()}", files, **details)
    done = cluster.helm(verb, name, directory, *flags, major=major)
    assert done.returncode == 0, done.stderr
    cluster.settle()


def install_stale(cluster, name, old, new, major=4):
    """Install a chart with one CRD in crds/, and upgrade it to a chart with another."""
    install(cluster, name, {CRDS: old}, major=major)
    install(cluster, name, {CRDS: new}, major=major, verb="upgrade", version="2.0.0")


def create(cluster, group, kind, spec, **fields):
    """Create an object named r of a deployer's kind, with a CRD for it."""
    plural = f"{kind.lower()}s"
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": ANYTHING}}]
    definition = crd(group=group, names={"kind": kind, "plural": plural}, versions=versions)
    cluster.apply(definition | {"metadata": {"name": f"{plural}.{group}"}})
    body = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "r"}, "spec": spec, **fields}
    assert cluster.call("POST", f"/apis/{group}/v1/namespaces/default/{plural}", body).code == 201


def two_versions(storage, old=OLD, new=OLD, **old_fields):
    first = version(old, "v1beta1", storage=storage == "v1beta1", **old_fields)
    return crd(versions=[first, version(new, "v1", storage=storage == "v1")])


def audit(*arguments, **options):
    """The results of an audit, by name."""
    return {each["target"]: each for each in results("audit", *arguments, **options)}


def found(result):
    return sorted({each["rule"] for each in result["findings"] if each["severity"] != "info"})


def message(result, rule):
    return next(each["message"] for each in result["findings"] if each["rule"] == rule)


def run_in_shell(cluster, line):
    """Run a printed line as a user would paste it."""
    return cluster.run("bash", "-c", f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH; {line}")


def run_commands(cluster, *commands):
    done = run_in_shell(cluster, " && ".join(map(shlex.join, commands)))
    assert done.returncode == 0, done.stderr
    cluster.settle()
