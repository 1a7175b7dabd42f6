"""Every format, number and Unicode class, held against the real server with seeded values."""

import os
import random

import pytest

from driftcheck.apiserver import formats, patterns
from driftcheck.apiserver.validate import accepts
from tests.support.build import STRING, crd, obj, parsed, widget

SEED = int(os.environ.get("PROVE_SEED", 1))
VALUES = int(os.environ.get("FORMAT_VALUES", 400))
WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"

UUID = "f47ac10b-58cc-{}372-a567-0e02b2c3d479"
STARTS = {
    "uri": "https://u:p@a.test:80/a%20b?q=1#f http://[::1]:8/ http://[fe80::1%25en0]/ /a/b //a * mailto:a@b a://%C3%A9",
    "email": 'a.b@c.d|A B <a@b>|"a b"@c|a@[192.0.2.1]|a@b (c (d))|g: a@b;|"q" r. (s) <"a\\"b"@c>|<é@é>|a@[::1]',
    "hostname": f"a-b a.bc a-b.c-d.ef é.éé a+b {'a' * 63} {'é' * 31}.ab {'.'.join(['a' * 62] * 4)}.ab",
    "ipv4": "192.0.2.1 010.001.0.255 ::ffff:1.2.3.4 0001::1.2.3.4",
    "ipv6": "2001:db8::1 :: 1:2:3:4:5:6:7:8 ::ffff:1.2.3.4 fe80::1%a 1:2:3:4:5:6:7:: 1:2:3:4:5:6:1.2.3.4",
    "cidr": "192.0.2.0/24 010.0.0.1/032 2001:db8::/128 ::ffff:1.2.3.4/100 ::/0",
    "mac": f"00:00:5e:00:53:01 00-00-5e-00-53-01-02-03 0000.5e00.5301 {':'.join(['ab'] * 20)} {'abcd.' * 9}abcd",
    **{f"uuid{number}": UUID.format(number or 1) for number in ("", 3, 4, 5)},
    **dict.fromkeys(("isbn", "isbn10", "isbn13"), "0321751043 0-8044-2957-X 978-0321751041"),
    "creditcard": "4111111111111111 5555-5555-5555-4444 378282246310005 6011111111111117 30569309025904 0000000000000",
    "rgbcolor": "rgb(0,10,255)|rgb( 199 , 249 , 9 )",
    "byte": "YQ== YWI= YWJj +/+/",
    "date": "2024-02-29 0000-02-29 1900-02-28 2001-12-31",
    "date-time": "2001-02-03T23:59:59Z 2001-02-03t04:05:06.789+01:00",
    "duration": "1h2m3.5s|0|-.5µs|3 days|1 wk 2 Hours|9223372036854775807ns|P1D",
    **dict.fromkeys(("k8s-short-name", "k8s-long-name", "password", "int32", "url"), "a-b a.b"),
}
PIECES = [*'0123456789afgxzTZ.:-/@%[]()<>"\\,;_+=#?* \t\n\v', "é", "\u0663", "\u212a", "😀", "00", "::", "%2", "%41"]


def mutants(starts, rng, pieces=PIECES, number=VALUES):
    yield from ["", *starts]
    for _ in range(number):
        text = rng.choice(starts)
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            at = rng.randint(0, len(text))
            piece = rng.choice(["", rng.choice(pieces), rng.choice(pieces), text[at : at + rng.randint(1, 5)] * 2])
            text = text[:at] + piece + text[at + rng.choice((0, 0, 1, 1, 3)) :]
        yield text


def disagreements(cluster, cases):
    """`cases` maps a name to a schema and its values. Gives those that the model judges otherwise than the server."""
    body = crd(obj(**{name: {"type": "array", "items": node} for name, (node, _) in cases.items()}))
    [answer] = cluster.apply(body)
    assert answer.code < 300, answer.message
    lists = parsed(body).spec["versions"]["v1"]["schema"]["properties"]["spec"]["properties"]["x"]["properties"]
    wrong = []
    for name, (_, values) in cases.items():
        for start in range(0, len(values), 200):  # The server's time for its message grows with the square.
            batch = values[start : start + 200]
            answer = cluster.call("POST", f"{WIDGETS}?dryRun=All", widget({name: batch}))
            assert answer.code in (201, 422), answer.message
            refused = {cause.get("field") for cause in answer.body.get("details", {}).get("causes", ())}
            wrong += [
                (name, value, "accepted by the model" if is_taken else "refused by the model")
                for index, value in enumerate(batch)
                if (is_taken := accepts(value, lists[name]["items"])) == (f"spec.x.{name}[{index}]" in refused)
            ]
    return wrong


def test_every_format_agrees_with_the_server(cluster):
    rng, cases = random.Random(SEED), {}
    starts = {name: known.example for name, known in formats.FORMATS.items()} | STARTS
    for name, text in starts.items():
        values = mutants(text.split("|" if "|" in text else " "), rng)
        cases[name] = STRING | {"format": name}, list(dict.fromkeys(values))
    assert disagreements(cluster, cases) == []


def test_numbers_at_the_edges_agree_with_the_server(cluster):
    values = [0, 1, 3, 0.3, 1.5, 2**31, -(2**31) - 1, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 2000, 10**39]
    schemas = [
        {"type": kind} | more
        for kind in ("integer", "number")
        for more in ({}, {"format": "int32"}, {"format": "int64"}, {"format": "float"}, {"minimum": 1}, {"maximum": 2})
    ]
    schemas.append({"x-kubernetes-int-or-string": True})
    assert disagreements(cluster, {f"n{at}": (node, values) for at, node in enumerate(schemas)}) == []


CLASSES = [
    *(r"\p{Letter}", r"\P{Letter}", r"\p{^uppercase letter}", r"[\p{Decimal_Number}-]", r"[^\p{Punct}a]", r"\pl"),
    *(
        r"\p{ASCII}",
        r"[\P{ASCII}a]",
        r"\p{LC}",
        r"\P{LC}",
        r"\p{Assigned}",
        r"\p{greek}",
        r"\p{any}",
        r"\Q\p{Letter}\E",
    ),
    r"\\p{Letter}",
]


def test_unicode_classes_agree_with_the_server(cluster):
    values = [*"aZ1-!é中Ω 😀", r"\p{Letter}"]
    assert [patterns.find_error(pattern) for pattern in CLASSES] == [None] * len(CLASSES)
    cases = {f"p{at}": (STRING | {"pattern": f"^{pattern}$"}, values) for at, pattern in enumerate(CLASSES)}
    assert disagreements(cluster, cases) == []


@pytest.mark.parametrize("pattern", [r"\p{Letters}", r"[\p{Alphabetic}]", r"\p{}", r"\p{L"])
def test_a_class_that_go_lacks_is_a_fault(cluster, pattern):
    assert patterns.find_error(pattern)
    assert cluster.refusal(crd(STRING | {"pattern": pattern}))


@pytest.mark.parametrize("name", formats.FORMATS)
def test_a_long_string_is_judged_without_backtracking(name):
    assert not any(formats.FORMATS[name].accepts(unit * 50_000 + "\0!") for unit in ("1", "a.", " ", "(", "0:", '"a" '))
