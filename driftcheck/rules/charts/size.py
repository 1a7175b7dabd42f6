"""Whether Helm can record the release."""

from collections.abc import Iterator

from driftcheck.crd.definition import Bundle
from driftcheck.rules.rule import Claim, Line, Rule

SECRET_BYTES = 1_048_576
_NEAR = 0.9


RELEASE_TOO_BIG = Rule(
    "release-too-big",
    "hazard",
    "Helm's record of the release is estimated to exceed the 1 MiB that a Secret holds.",
    "Move the CRDs to a subchart's `crds/`, whose files Helm does not record.",
    line=Line.SIZE,
    is_measurement=True,
)
RELEASE_NEARLY_TOO_BIG = Rule(
    "release-nearly-too-big",
    "hazard",
    "Helm's record of the release is estimated at over 90% of what a Secret holds.",
    "Move the CRDs to a subchart's `crds/` before they grow further.",
    line=Line.SIZE,
    is_measurement=True,
)


def release_size(bundle: Bundle) -> Iterator[Claim]:
    size = bundle.rendering.secret_bytes() if bundle.rendering else 0
    if size > SECRET_BYTES * _NEAR:
        is_over = size > SECRET_BYTES
        message = (
            f"helm install {'fails' if is_over else 'is close to failing'}: the release takes about {size:,} of the "
            f"{SECRET_BYTES:,} bytes that its Secret can hold. Move the CRDs to a subchart's crds/, or shorten "
            "descriptions."
        )
        yield Claim(RELEASE_TOO_BIG if is_over else RELEASE_NEARLY_TOO_BIG, message, None, SECRET_BYTES, size)
