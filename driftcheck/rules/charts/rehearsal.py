"""What only a run of the real helm can say about a chart."""

from driftcheck.rules.rule import Line, Rule

HELM_REFUSED = Rule(
    "helm-refused",
    "invalid",
    "Under `--prove`, the real helm could not install or upgrade the chart, for a reason that no other rule foresaw.",
    "Follow helm's message.",
    line=Line.INSTALL,
)
HELM_LOST_CRD = Rule(
    "helm-lost-crd",
    "deleted",
    "Under `--prove`, the real helm left a CRD deleted, missing or not served, and no other rule foresaw it.",
    "Look for a condition in its template that depends on the cluster.",
    line=Line.UPGRADE,
)
