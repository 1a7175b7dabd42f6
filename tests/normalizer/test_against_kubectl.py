"""A seeded search: documents with tags, anchors and merges are read as real kubectl reads them.

DRIFTCHECK_YAML_DOCUMENTS=20000 makes it a long search.
"""

import os
import random
import subprocess

from driftcheck.errors import CheckError
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.values import json_equal
from tests.support.toolbox import need

COUNT = int(os.environ.get("DRIFTCHECK_YAML_DOCUMENTS", "600"))
WORDS = ["a", "1", "1.0", "1.5", "1e3", "0x1F", "010", "y", "off", "~", "null", "", "<<", "YQ==", "2001-12-14", "="]
TAGS = ["!", "!foo", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!merge", "!!timestamp"]
TAGS += ["!!map", "!!seq", "!!set", "!!omap", "!!value", "!<tag:yaml.org,2002:str>"]
MERGE_KEYS = ["<<", "<<", "!!merge <<", "!!merge <<", '!!merge "<<"', "!<tag:yaml.org,2002:merge> <<", "! <<", '! "<<"']
MERGE_KEYS += ["&p <<", "&q !!merge <<", '"<<"', "!!str <<", "!foo <<"]
KEYS = ["a", "b", "c", "'a'", "!!str b", "!!merge c", "&p a", "on", "!!int '7'", "1.50"]


def properties(rng, share):
    anchor = f"&{rng.choice('pqm')} " if rng.random() < 0.15 else ""
    tag = f"{rng.choice(TAGS)} " if rng.random() < share else ""
    return rng.choice([anchor + tag, tag + anchor])


def random_mapping(rng, depth):
    entries = []
    for _ in range(rng.randint(0, 3)):
        if rng.random() < 0.35:
            sources = ["*m", "*n", "[*m, *n]", "[*n, {a: 9}]", random_mapping(rng, depth + 1)]
            entries.append(f"{rng.choice(MERGE_KEYS)} : {rng.choice(sources * 4 + ['*l', '*p', '~', '[]', '[[*m]]'])}")
        else:
            entries.append(f"{rng.choice(KEYS)} : {random_value(rng, depth + 1)}")
    return f"{properties(rng, 0.15)}{{{', '.join(entries)} }}"


def random_value(rng, depth):
    form = rng.random() * (1 if depth < 3 else 0.6)
    if form < 0.45:
        word = rng.choice(WORDS)
        return properties(rng, 0.4) + rng.choice([word or "''", f"'{word}'"])
    if form < 0.6:
        return f"*{rng.choice('pqmnl')}"
    if form < 0.7:
        items = " , ".join(random_value(rng, depth + 1) for _ in range(rng.randint(0, 2)))
        return f"{properties(rng, 0.15)}[{items} ]"
    return random_mapping(rng, depth)


def random_document(seed):
    rng = random.Random(seed)
    return (
        f"apiVersion: example.test/v1\nkind: Widget\nmetadata: {{name: w{seed}}}\n"
        "anchors: [&m {a: 1, b: 2}, &n {b: 3, c: 4}, &l [*m, *n], &p p, &q {c: 5}]\n"
        f"spec:\n  first: {random_mapping(rng, 1)}\n  {rng.choice(MERGE_KEYS)}: *n\n"
        f"  b: {random_value(rng, 2)}\nlater: [*p, *q, *m]\n"
    )


def our_reading(text):
    try:
        return DocumentReader().file("f.yaml", text.encode())[0].body
    except CheckError:
        return None


def test_tags_anchors_and_merges_are_read_as_kubectl_reads_them(tmp_path):
    need("kubectl")
    texts = {f"w{seed}": random_document(seed) for seed in range(COUNT)}
    folder = tmp_path / "documents"
    folder.mkdir()
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_text(text)
    (tmp_path / "kubeconfig").touch()
    # kubectl goes on after a file that it refuses, so one run judges them all.
    command = ["kubectl", "patch", "--local", "--type=json", "-p", "[]", "-o", "json", "-f", folder]
    done = subprocess.run([*command, "--kubeconfig", tmp_path / "kubeconfig"], capture_output=True)
    theirs = {each.body["metadata"]["name"]: each.body for each in DocumentReader().file("output", done.stdout)}
    assert COUNT / 2 < len(theirs) < COUNT, done.stderr[-1000:]
    differing = [name for name, text in texts.items() if not json_equal(our_reading(text), theirs.get(name))]
    shortest = sorted(differing, key=lambda name: len(texts[name]))[:6]
    assert not differing, "\n".join(f"{texts[n]}{our_reading(texts[n])}\n{theirs.get(n)}\n" for n in shortest)
