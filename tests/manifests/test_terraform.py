"""Terraform's and OpenTofu's helm_release."""

import json
from pathlib import Path

import pytest

from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.terraform.functions import UNKNOWN
from driftcheck.manifests.terraform.modules import read_configuration
from tests.support.build import write
from tests.support.gitops import pins, put, run

NAMES = """
variable "on" { default = true }
variable "open" {}
variable "password" {
  default   = "hunter2"
  sensitive = true
}
locals {
  both   = merge(local.first, { b = [1, 2] })
  first  = { a = "x" }
  circle = local.circle
}
"""


def release(version='"1.0.0"', more=""):
    return f"""resource "helm_release" "it" {{
  name       = "widget"
  repository = "https://charts.example.test"
  chart      = "widget"
  version    = {version}
  {more}
}}
"""


def read():
    return read_configuration(FileTree(Path.cwd()), "")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('"v${local.both.b[1]}-$${x}\\n"', "v2-${x}\n"),
        ("var.on && !false ? local.first : null", {"a": "x"}),
        ("var.open ? 1 : 2", UNKNOWN),
        ("var.open || var.on", True),
        ("var.password", UNKNOWN),
        ("local.circle", UNKNOWN),
        ('{ a = aws_iam_role.it.arn, "b" : 1.5, (local.first.a) = -1 }', {"a": UNKNOWN, "b": 1.5, "x": -1}),
        ('[for key, value in local.both : key if key != "a"]', ["b"]),
        ('{ for each in ["a"] : each => upper(each) }', {"a": "A"}),
        ('try(local.first.absent, "else")', "else"),
        ('try(var.open.absent, "else")', UNKNOWN),
        ('try(cidrhost("x"), "else")', UNKNOWN),
        ("merge(var.open, local.first)", UNKNOWN),
        ('<<-EOT\n    a: "${local.first.a}"\n      b\\c\n  EOT', 'a: "x"\n  b\\c\n'),
        ('templatefile("${path.module}/t.tpl", { on = var.on, all = local.both.b })', "a:\n  - 1\n  - 2\n"),
        ('file("../outside")', UNKNOWN),
    ],
)
def test_expressions(expression, expected):
    write("t.tpl", "a:\n%{ if on ~}\n%{ for x in all ~}\n  - ${x}\n%{ endfor ~}\n%{ else ~}\nno\n%{ endif ~}\n")
    write("../outside", "secret")
    write("main.tf", NAMES + release(more=f"description = {expression}"))
    assert read().instances[0].fields["description"] == expected


def test_values_that_double_at_every_step_are_refused():
    steps = "".join(f"a{index + 1} = [local.a{index}, local.a{index}]\n" for index in range(40))
    write("main.tf", f'locals {{\na0 = "{"x" * 9999}"\n{steps}}}\n' + release("local.a40"))
    assert "past the limit" in read().problems[0].detail


def test_a_local_module_gets_its_versions_from_each_tfvars_file():
    call = 'variable "v" {}\nmodule "m" {\n  source = "../modules/op"\n  wanted = var.v\n}\n'
    found = pins(
        {
            "modules/op/main.tofu": 'variable "wanted" { default = "0.1.0" }\n' + release("var.wanted"),
            "live/main.tf": call,
            "live/env/prod.tfvars": 'v = "1.0.0"\r\n',
            "live/env/test.tfvars": 'v = "2.0.0"',
        }
    )
    assert [(each["version"], each["location"]["file"]) for each in found] == [
        ("1.0.0", "live/env/prod.tfvars"),
        ("2.0.0", "live/env/test.tfvars"),
    ]


def test_what_cannot_be_known_is_said():
    remote = 'module "m" {\n  source = "example/x/aws"\n  op = { chart_version = "1.0.0" }\n}\n'
    off = release(more="count = 0")
    put({"a/main.tf": NAMES + release("var.open"), "b/main.tf": remote, "c/main.tf": off, "d/main.tf": "helm {"})
    listed = json.loads(run("gitops", "--list", "--format", "json").stdout)
    unknown, module = (each["unresolved"] for each in listed["pins"])
    assert "only Terraform knows its version" in unknown and "remote Terraform module" in module
    assert "cannot be read as HCL" in json.dumps(listed["unread"])
