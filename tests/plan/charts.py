"""Made-up chains of chart versions, served as a Helm repository."""

import json

from tests.support.build import STRING, as_yaml, crd, obj, packaged, run, version


def widgets(*names, stored=None, unserved=(), x=STRING, **spec):
    """A CRD with these versions. The last is the stored one unless another is named."""
    stored = stored or names[-1]
    versions = [version(x, name, storage=name == stored, served=name not in unserved) for name in names]
    return crd(versions=versions, **spec)


def fields(*names):
    return obj(**dict.fromkeys(names, STRING))


def serve(web, releases, directory="templates"):
    """Publish each version: a CRD, a chart's files, or None for an archive that is missing. Returns the source."""
    entries = []
    for number, content in releases.items():
        entries.append({"name": "widget", "version": number, "urls": [f"w-{number}.tgz"]})
        if content is not None:
            files = {f"{directory}/crd.yaml": content} if "apiVersion" in content else content
            web.files[f"/charts/w-{number}.tgz"] = packaged(files, version=number)
    web.files["/charts/index.yaml"] = as_yaml({"apiVersion": "v1", "entries": {"widget": entries}})
    return f"helm:{web.url}/charts/widget"


def plan(old, new, *flags, code=0):
    return json.loads(run("plan", old, new, *flags, "--format", "json", code=code).stdout)


def way(found):
    return [hop["version"] for hop in found["hops"]]


def texts(hop):
    return "\n".join(step["text"] for step in hop["steps"])


THREE_APIS = {
    "1.0.0": widgets("v1alpha1"),
    "1.1.0": widgets("v1alpha1"),
    "2.0.0": widgets("v1alpha1", "v1beta1", stored="v1alpha1"),
    "3.0.0": widgets("v1beta1"),
    "3.1.0": widgets("v1beta1", "v1"),
    "4.0.0": widgets("v1"),
}
