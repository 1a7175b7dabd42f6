"""Seeded charts, put together from the ways in which real ones ship CRDs and objects of their own."""

import copy
from typing import NamedTuple

from tests.rollout.parts import SETTINGS, SUBCHART, guarded, named
from tests.support.build import STRING, as_bytes, crd, obj, version, widget

_PLURALS = ("widgets", "gadgets")
_EVENTS = (
    *("pre-install", "pre-install,pre-upgrade", "pre-install,pre-upgrade", "pre-upgrade"),
    *("post-install", "post-install,post-upgrade", "crd-install", "pre-delete"),
)
_LOOKUP = 'lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "{plural}.example.test"'
_OWNER = f'dig "metadata" "annotations" "meta.helm.sh/release-name" "" ({_LOOKUP})'
_CONDITIONS = (
    *(".Values.on", ".Values.off", ".Release.IsInstall", ".Release.IsUpgrade", "eq .Release.Revision 1"),
    *(f"not ({_LOOKUP})", _LOOKUP, f"or .Release.IsUpgrade (not ({_LOOKUP}))"),
    *('.Capabilities.APIVersions.Has "example.test/v1"', 'not (.Capabilities.APIVersions.Has "example.test/v1")'),
    '.Capabilities.APIVersions.Has "example.test/v1/{kind}"',
    'not (.Capabilities.APIVersions.Has "example.test/v1/{kind}")',
    f"or (not ({_LOOKUP})) (eq ({_OWNER}) .Release.Name)",
)
_STRAYS = {
    "crds/README.md": "# CRDs\n",
    "crds/empty.yaml": "",
    "crds/comment.yaml": "# Moved to the templates.\n",
    "crds/kustomization.yaml": "resources:\n- widgets0.yaml\n",
    "crds/_helpers.tpl": '{{- define "x" }}{{ end }}\n',
    "templates/empty.yaml": "# Nothing here.\n",
}
_SPECS = {
    "plain": {},
    "grown": {"versions": [version(schema={"openAPIV3Schema": obj(spec=obj(x=STRING, z=STRING))})]},
    "strict": {"versions": [version(STRING | {"minLength": 3})]},
    "two versions": {"versions": [version(), version(name="v2", storage=False)]},
    "stored as v2": {"versions": [version(storage=False), version(name="v2")]},
    "only v2": {"versions": [version(name="v2")]},
    "cluster-wide": {"scope": "Cluster"},
    "misspelt": {"versions": [version(STRING | {"maxLenght": 9})]},
    "short name": {},
    "exported": {},
}


class Part(NamedTuple):
    """A CRD or an object, and how the chart ships it."""

    plural: str
    what: str
    """A key of _SPECS, or else the state of an object."""
    place: str
    """crds, templates, or a hook's events."""
    condition: str | None = None
    is_kept: bool = False
    in_subchart: bool = False
    in_list: bool = False
    weight: int = 0


def chart_parts(random):
    parts = [_crd_part(random, plural) for plural in _PLURALS[: random.randint(1, 2)]]
    if random.random() < 0.12:
        parts.append(_crd_part(random, "widgets")._replace(what=parts[0].what))
    if random.random() < 0.45:
        parts.append(_object_part(random))
    return parts


def next_parts(random, parts):
    """Those of the chart's next version."""
    parts = list(parts)
    for _ in range(random.choice((0, 1, 1, 1, 2, 2))):
        index, chance = random.randrange(len(parts)), random.random()
        part = parts[index]
        other = _crd_part(random, part.plural) if part.what in _SPECS else _object_part(random)
        if chance < 0.1 and len(parts) > 1:
            del parts[index]
        elif chance < 0.3:
            parts.append(random.choice((_crd_part(random, random.choice(_PLURALS)), _object_part(random))))
        elif chance < 0.6:
            parts[index] = part._replace(what=random.choice(list(_SPECS)) if part.what in _SPECS else other.what)
        else:
            parts[index] = other._replace(what=part.what)
    return parts


def _crd_part(random, plural):
    what = "plain" if random.random() < 0.6 else random.choice(list(_SPECS))
    place = random.choices(("templates", "crds", random.choice(_EVENTS)), (5, 4, 1.5))[0]
    return _shipped(random, Part(plural, what, place, is_kept=random.random() < 0.25))


def _object_part(random):
    what = random.choices(("valid", "short", "with z", "with null", "in v2"), (4, 1, 1, 0.5, 1))[0]
    place = "templates" if random.random() < 0.7 else random.choice(_EVENTS)
    return _shipped(random, Part("widgets", what, place))


def _shipped(random, part):
    return part._replace(
        condition=random.choice(_CONDITIONS) if random.random() < 0.35 else None,
        in_subchart=random.random() < 0.15,
        in_list=random.random() < 0.05,
        weight=random.randint(-1, 1),
    )


def chart_files(random, parts):
    files = SETTINGS | {"values.yaml": '"on": true\n"off": false\n'}
    for number, part in enumerate(parts):
        body, directory = _body(part, number), "crds" if part.place == "crds" else "templates"
        if part.in_list and part.place in ("crds", "templates"):
            body = {"apiVersion": "v1", "kind": "List", "items": [body]}
        if part.condition and directory == "templates":
            condition = part.condition.format(plural=part.plural, kind=part.plural[:-1].title())
            body = guarded(condition, body)
        files[f"{'charts/sub/' if part.in_subchart else ''}{directory}/{part.plural}{number}.yaml"] = body
        if part.in_subchart:
            files |= SUBCHART | {"charts/sub/values.yaml": files["values.yaml"]}
    if random.random() < 0.1:
        files.update([random.choice(list(_STRAYS.items()))])
    return {name: as_bytes(content).decode() for name, content in files.items()}


def without_races(parts, major):
    """Helm 4 may or may not see among the capabilities what crds/ has just made."""
    if major == 3 or all(part.place != "crds" for part in parts):
        return parts
    return [part._replace(condition=None) if "Capabilities" in (part.condition or "") else part for part in parts]


def always_shipped(parts):
    """By name, the CRDs that the chart has once and under no condition, as the server would keep them."""
    crds = [part for part in parts if part.what in _SPECS]
    return {
        f"{part.plural}.example.test": _body(part._replace(what=part.what.replace("misspelt", "plain")), 0)
        for part in crds
        if [each.plural for each in crds].count(part.plural) == 1 and (part.place == "crds" or not part.condition)
    }


def _body(part, number):
    if part.what in _SPECS:
        body = crd(plural=part.plural, **copy.deepcopy(_SPECS[part.what]))
        body = named(body, shortNames=["dg"]) if part.what == "short name" else body
        body["metadata"] |= {"creationTimestamp": None, "resourceVersion": "7"} if part.what == "exported" else {}
    else:
        body = widget("a" if part.what == "short" else "abc", f"own{number % 3}")
        body["spec"] |= {"z": "b"} if part.what == "with z" else {}
        body["spec"] |= {"x": None} if part.what == "with null" else {}
        body["apiVersion"] = "example.test/v2" if part.what == "in v2" else "example.test/v1"
    annotations = {"helm.sh/resource-policy": "keep"} if part.is_kept else {}
    if part.place not in ("crds", "templates"):
        annotations |= {"helm.sh/hook": part.place, "helm.sh/hook-weight": str(part.weight)}
    body["metadata"] |= {"annotations": annotations} if annotations else {}
    return body
