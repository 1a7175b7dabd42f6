"""Rules that only a run of the real helm can report."""

from driftcheck.rules.rule import ChecklistSection, Rule

HELM_REFUSED = Rule.stopping_install(
    "helm-refused",
    "Under `--prove`, the real helm could not install or upgrade the chart, for a reason that no other rule foresaw.",
    "Follow helm's message.",
)
HELM_LOST_CRD = Rule(
    "helm-lost-crd",
    "deleted",
    "Under `--prove`, the real helm left a CRD deleted, missing or not served, and no other rule foresaw it.",
    "Look for a condition in its template that depends on the cluster.",
    line=ChecklistSection.UPGRADE,
)
