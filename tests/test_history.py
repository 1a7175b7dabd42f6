"""history, for a target whose release has several sources."""

import pytest

from tests.rollout.test_operator_setup import role, rule
from tests.support.build import as_yaml, chart, commit, crd, results, write

FLAGS = ("--chart", "chart", "--release", "config/crd", "--release", "config/more.yaml")


@pytest.mark.parametrize(("more", "status"), [(role(rule()), "pass"), (crd(plural="parts"), "error")])
def test_a_tag_may_lack_the_file_of_roles_but_not_a_file_of_its_crds(more, status):
    write("config/crd/c.yaml", crd())
    chart("chart", {"templates/all.yaml": as_yaml(crd(), more)})
    commit(tag="v1.0.0")
    write("config/more.yaml", more)
    chart("chart", {}, version="1.1.0")
    commit(tag="v1.1.0")
    old, new = results("history", *FLAGS)
    assert (old["status"], new["status"], new["unchecked"]) == (status, "pass", [])
    assert "config/more.yaml" in (old["error"] or old["unchecked"][0]["detail"])
