import gzip
import io
import json
import os
import tarfile

import pytest

import driftcheck
from driftcheck import limits
from tests.support.build import STRING, as_yaml, chart, crd, error, obj, packaged, rules, run, write

HEAD = "kind: CustomResourceDefinition\n"
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
LADDER = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500))


def archive(*members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, target) if target else (tarfile.REGTYPE, "")
            data = b"" if target else as_yaml(crd())
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return write("a.tgz", buffer.getvalue())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + LAUGHS, "aliases"),
        (HEAD + LADDER, "nests deeper"),
        (HEAD + "a: " + "[" * 100_000, "nests deeper"),
        ('{"a":' * 100_000, "nests deeper"),
        ('{"a":' * 200 + "1" + "}" * 200, "nests deeper"),
        ('{"a": [' + "1," * (limits.NODES + 1) + "1]}", "values"),
        ("---\n" * 60_000, "documents"),
    ],
    ids=[
        "aliases",
        "alias depth",
        "yaml depth",
        "json recursion",
        "json depth",
        "json size",
        "documents",
    ],
)
@pytest.mark.huge
def test_documents_past_a_limit(text, words):
    assert words in error(driftcheck.lint(write("f.yaml", text)))


def test_the_deepest_schema_allowed_is_compared_and_gets_a_witness():
    def nested(leaf, wrap, levels):
        return leaf if not levels else wrap(nested(leaf, wrap, levels - 1))

    for wrap, levels in (
        (lambda inner: obj(["a"], a=inner), 68),
        (lambda inner: {"type": "array", "items": inner}, 136),
    ):
        old, new = (
            write(name, json.dumps(crd(nested(leaf, wrap, levels))))
            for name, leaf in (("a.json", obj(a=STRING)), ("b.json", obj()))
        )
        (finding,) = driftcheck.check(old, new).results[0].active("error")
        assert finding.rule == "field-missing" and finding.witness


@pytest.mark.huge
def test_archives_past_the_unpacked_size():
    zeros = gzip.compress(bytes(limits.MIB)) * (limits.UNPACKED_BYTES // limits.MIB + 1)
    assert "MiB unpacked" in error(driftcheck.lint(write("bomb.yaml.gz", zeros)))
    with open("huge.yaml", "wb") as sparse:
        sparse.truncate(limits.UNPACKED_BYTES + 1)
    assert "MiB unpacked" in error(driftcheck.lint("huge.yaml"))
    assert (
        driftcheck.lint(write("chart.tgz", packaged({"crds/c.yaml": crd(), "charts/sub-1.tgz": zeros}))).exit_code == 2
    )


@pytest.mark.parametrize(
    "member",
    [
        ("../out.yaml", ""),
        ("/tmp/out.yaml", ""),
        ("a\\..\\..\\out.yaml", ""),
        ("C:/out.yaml", ""),
        ("link.yaml", "../out.yaml"),
        ("link.yaml", "/out.yaml"),
    ],
)
def test_nothing_leaves_an_archives_directory(member):
    assert "leaves its directory" in error(driftcheck.lint(archive(member)))
    assert os.listdir() == ["a.tgz"]


def test_a_link_inside_an_archive_is_followed():
    assert (
        rules(driftcheck.lint(archive(("top/real/c.yaml", ""), ("top/crds", "real"), ("top/loop", "loop")) + "#crds"))
        == []
    )


def test_a_render_that_does_not_end_is_stopped(monkeypatch):
    monkeypatch.setenv("DRIFTCHECK_TIMEOUT", "1")
    endless = "{{ $n := until 100000 }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}"
    assert "DRIFTCHECK_TIMEOUT" in error(driftcheck.lint(chart("chart", {"templates/a.yaml": endless})))


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux can limit another process's memory")
def test_a_render_that_eats_memory_is_stopped():
    greedy = chart("chart", {"templates/a.yaml": '{{ repeat 2000000000 "a" | len }}'})
    said = run("lint", greedy, code=2, DRIFTCHECK_SIZE_FACTOR="0.15").stderr
    assert "MiB of memory" in said and "DRIFTCHECK_SIZE_FACTOR" in said and "--set" not in said


def test_a_limit_is_named_and_can_be_raised():
    source = write("c.yaml", b"---\n" * 60_000 + as_yaml(crd()))
    assert "50,000 documents; DRIFTCHECK_SIZE_FACTOR" in run("lint", source, code=2).stderr
    run("lint", source, code=0, DRIFTCHECK_SIZE_FACTOR="2")
    assert "positive number" in run("lint", source, code=2, DRIFTCHECK_SIZE_FACTOR="big").stderr
