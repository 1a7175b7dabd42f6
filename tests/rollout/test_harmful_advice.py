"""The printed commands, run on a real server with inputs on which a naive command loses data or blocks the upgrade."""

import shlex

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GADGETS, GROWN, OBJECT, SETTINGS, TEMPLATE, hook, named, with_metadata
from tests.support.build import NAME, STRING, as_yaml, chart, crd, obj, version, webhook, widget

WIDGET = "/apis/example.test/v1/namespaces/default/widgets"
STALE, ADOPTION = "crds-not-upgraded", "crd-needs-adoption"
WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(a=STRING))
NAMES = {"release_name": "r", "namespace": "default"}
BOTH_HELMS = pytest.mark.parametrize("major", [3, 4])


def versions(*names, **spec):
    return crd(versions=[version(name=name, storage=name == names[0]) for name in names], **spec)


def install(cluster, files, major=4, x="a"):
    helm(cluster, "install", "r", chart("old", SETTINGS | files), major=major)
    assert cluster.call("POST", WIDGET, widget(x)).code == 201


def helm(cluster, *arguments, major=4):
    done = cluster.helm(*arguments, major=major)
    assert done.returncode == 0, done.stderr
    cluster.settle()


def findings(old, new, rule=STALE, **options):
    (result,) = driftcheck.diff(old, new, **options).results
    assert result.error is None
    return [each for each in result.findings if each.rule == rule]


def follow(cluster, finding):
    assert finding.commands
    done = cluster.run("sh", "-c", " && ".join(map(shlex.join, finding.commands)))
    cluster.settle()
    return done


def stored(cluster):
    return cluster.call("GET", f"{WIDGET}/w").body.get("spec", {}).get("x")


def test_a_crd_that_prunes_is_applied_only_once_no_stored_object_would_lose_a_field(cluster):
    install(cluster, {CRDS: WIDE}, x={"a": "1", "b": "2"})
    new = chart("new", {CRDS: NARROW})
    for old, options in (("old", {}), ("kube:", {}), ("kube:", {"stored": ["kube:"]})):
        (finding,) = findings(old, new, **options)
        assert not finding.commands and "erases Widget's .spec.x.b" in finding.message
    cluster.call("PATCH", f"{WIDGET}/w", {"spec": {"x": {"b": None}}})
    (finding,) = findings("kube:", new, stored=["kube:"])
    assert follow(cluster, finding).returncode == 0
    assert stored(cluster) == {"a": "1"} and findings("kube:", new) == []


@pytest.mark.parametrize("deployer", ["helm", "flux"])
def test_a_harmless_crd_is_not_applied_with_a_harmful_one_in_its_file(deployer):
    old, new = chart("old", {CRDS: WIDE}), chart("new", {CRDS: as_yaml(NARROW, named(GADGETS, shortNames=["g"]))})
    found = findings(old, new, deployer=deployer)
    assert found and not any(each.commands or "Set spec.upgrade" in each.message for each in found)


def test_flux_is_told_to_replace_crds_only_if_all_of_them_are_harmless():
    old = chart("old", {CRDS: WIDE, "crds/g.yaml": GADGETS})
    gadgets = {"crds/g.yaml": named(GADGETS, shortNames=["g"])}
    (alone,) = findings(old, chart("harmless", gadgets | {CRDS: WIDE}), deployer="flux")
    assert "Set spec.upgrade.crds: CreateReplace" in alone.message
    first, _ = findings(old, chart("harmful", gadgets | {CRDS: NARROW}), deployer="flux")
    assert first.commands and "CreateReplace" not in first.message


def test_a_crd_that_the_server_refuses_has_no_command():
    (finding,) = findings(chart("old", {CRDS: crd()}), chart("new", {CRDS: crd(scope="Cluster")}))
    assert not finding.commands and "the server refuses" in finding.message


@pytest.mark.parametrize(
    ("file", "body"), [(CRDS, GROWN), (TEMPLATE, hook("pre-install", GROWN))], ids=["crds", "hook"]
)
def test_a_file_with_other_objects_is_not_applied(file, body):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "password"}}
    (finding,) = findings(chart("old", {CRDS: crd()}), chart("new", {file: as_yaml(body, secret)}))
    assert not finding.commands and "also holds Secret password" in finding.message


def test_a_file_with_another_releases_crd_is_not_applied(cluster):
    install(cluster, {CRDS: crd()})
    helm(cluster, "install", "other", chart("other", {TEMPLATE: GADGETS}, name="other"))
    (finding,) = findings("kube:", chart("new", {CRDS: as_yaml(GROWN, GADGETS)}), **NAMES)
    assert not finding.commands and "of the release default/other" in finding.message


def test_a_hook_that_names_the_release_is_rendered_only_with_its_real_name(cluster):
    install(cluster, {CRDS: crd()})
    template = with_metadata(hook("pre-install", GROWN), labels={"home": "{{ .Release.Name }}"})
    new = chart("new", {TEMPLATE: template})
    assert not findings("old", new)[0].commands
    assert follow(cluster, *findings("old", new, **NAMES)).returncode == 0
    assert cluster.crds()[NAME]["metadata"]["labels"] == {"home": "r"}


def test_an_earlier_render_is_not_applied_again(cluster):
    install(cluster, {CRDS: crd()})
    follow(cluster, *findings("old", chart("new", {TEMPLATE: hook("pre-install", GROWN)})))
    later = chart("new", {TEMPLATE: hook("pre-install", named(GROWN, shortNames=["w"]))})
    assert follow(cluster, *findings("old", later)).stdout.count("serverside-applied") == 1


def test_a_comma_in_a_files_name_does_not_name_a_second_file(cluster):
    install(cluster, {CRDS: crd()})
    assert follow(cluster, *findings("old", chart("new", {'crds/a,"b".yaml': GROWN}))).returncode == 0
    assert findings("kube:", "new") == []


@BOTH_HELMS
def test_a_crd_with_a_new_webhook_is_not_applied_until_that_runs(cluster, major):
    install(cluster, {CRDS: crd(), OBJECT: widget("a", "own")}, major)
    converted = versions("v1", "v2", conversion=webhook(service={"namespace": "default", "name": "convert"}))
    (finding,) = findings("old", chart("new", {CRDS: converted, OBJECT: widget("b", "own")}), **NAMES)
    assert "Only after the upgrade" in finding.message
    assert follow(cluster, finding).returncode != 0 and "v2" not in str(cluster.crds()[NAME]["spec"])
    helm(cluster, "upgrade", "r", "new", major=major)
    endpoints = {"metadata": {"name": "convert"}, "subsets": [{"addresses": [{"ip": "192.0.2.1"}]}]}
    assert cluster.call("POST", "/api/v1/namespaces/default/endpoints", endpoints).code == 201
    # Only the wait is run: with the CRD applied, the server would call an address where nothing answers.
    done = cluster.run(*finding.commands[0])
    cluster.call("DELETE", "/api/v1/namespaces/default/endpoints/convert")
    assert done.returncode == 0, done.stderr


@BOTH_HELMS
def test_a_version_that_the_release_uses_stays_served_until_after_the_upgrade(cluster, major):
    in_v2 = widget("a", "own") | {"apiVersion": "example.test/v2"}
    install(cluster, {CRDS: versions("v1", "v2"), OBJECT: in_v2}, major)
    new = chart("new", {CRDS: crd(), OBJECT: widget("a", "own")})
    for old in ("old", "kube:"):
        (finding,) = findings(old, new, **NAMES)
        assert "Only after the upgrade" in finding.message
    helm(cluster, "upgrade", "r", new, major=major)
    assert follow(cluster, finding).returncode == 0 and stored(cluster) == "a"


@pytest.mark.parametrize(("major", "spec"), [(3, {}), (4, {}), (4, {"conversion": {"strategy": "None"}})])
def test_a_webhook_and_names_that_the_new_crd_lacks_are_removed(cluster, major, spec):
    converted = crd(conversion=webhook(service={"namespace": "default", "name": "convert"}))
    install(cluster, {CRDS: named(converted, shortNames=["w"])}, major)
    done = follow(cluster, *findings("old", chart("new", {CRDS: crd(**spec)})))
    assert done.returncode == 0, done.stderr
    assert findings("kube:", "new") == [] and stored(cluster) == "a"


@BOTH_HELMS
def test_an_adopted_crd_survives_a_rollback(cluster, major):
    install(cluster, {CRDS: crd()}, major)
    (finding,) = findings("old", chart("new", SETTINGS | {TEMPLATE: GROWN}), ADOPTION, **NAMES)
    assert "helm uninstall deletes it" in finding.message
    assert follow(cluster, finding).returncode == 0
    assert follow(cluster, finding).returncode == 0
    helm(cluster, "upgrade", "r", "new", major=major)
    assert "additionalPrinterColumns" in cluster.crds()[NAME]["spec"]["versions"][0]
    helm(cluster, "rollback", "r", "1", major=major)
    assert stored(cluster) == "a"


def test_adoption_with_unfilled_blanks_or_of_another_releases_crd_changes_nothing(cluster):
    helm(cluster, "install", "other", chart("other", {TEMPLATE: crd()}, name="other"))
    helm(cluster, "install", "r", chart("old", {CRDS: crd()}), major=3)
    before = cluster.crds()[NAME]["metadata"]
    for names in ({}, NAMES):
        assert follow(cluster, *findings("old", chart("new", {TEMPLATE: GROWN}), ADOPTION, **names)).returncode != 0
        assert cluster.crds()[NAME]["metadata"] == before


def test_helm_4_adopts_a_crd_that_kubectl_applied_with_the_flag_that_is_named(cluster):
    install(cluster, {CRDS: crd()})
    assert follow(cluster, *findings("old", chart("between", {CRDS: GROWN}))).returncode == 0
    (finding,) = findings("between", chart("new", {TEMPLATE: crd()}), ADOPTION, **NAMES)
    assert follow(cluster, finding).returncode == 0
    assert "conflict" in cluster.helm("upgrade", "r", "new").stderr and "--force-conflicts" in finding.message
    helm(cluster, "upgrade", "r", "new", "--force-conflicts")
    assert stored(cluster) == "a"


def test_advice_to_move_a_crd_out_of_the_templates_says_to_keep_it_first():
    (finding,) = driftcheck.lint(chart("c", {TEMPLATE: crd(), OBJECT: widget("a")})).results[0].active("error")
    assert "in crds/" in finding.message and "resource-policy: keep" in finding.message


def test_a_crd_that_trims_a_retired_version_has_no_command():
    def retired(x):
        return crd(versions=[version(), version(x, name="v0", served=False, storage=False)])

    old = chart("old", {CRDS: retired(obj(a=STRING, b=STRING))})
    (finding,) = findings(old, chart("new", {CRDS: retired(obj(a=STRING))}))
    assert not finding.commands and "Do not apply" in finding.message
