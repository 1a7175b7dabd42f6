"""Estimate the size of the Secret in which Helm records a release."""

import base64
import json
import re
import zlib

from driftcheck.helm.render import RenderedPiece
from driftcheck.runtime.files import Files

_SURELY_SMALL, _SURELY_LARGE = 900_000, 1_500_000
_MOST_COMPRESSED = 24_000_000
"""If this much of a chart is too large already, the rest is taken to compress alike."""
_SAMPLE, _STRIDE = 2048, 32_768


def estimate_secret_bytes(files: Files, pieces: list[RenderedPiece]) -> int:
    """Estimate the size of a release's record, gzipped and in base64.

    Helm compresses at the best level. That is slow, so it is tried only if cheaper bounds come near the limit.
    """
    own = {name: data for name, data in files.items() if not name.startswith("charts/") and name != "Chart.yaml"}
    # Helm records the default values parsed, which leaves out their comments.
    settings = re.sub(rb"\n *#.*", b"", b"\n" + own.pop("values.yaml", b""))
    templates = (piece for piece in pieces if piece.directory == "templates")
    manifest = b"".join(b"---\n# Source: %b\n%b" % (piece.file.encode(), piece.data) for piece in templates)
    # Short pieces compress worse than the whole, which puts this above the true size.
    all_files = b"".join(part for name, data in own.items() for part in (name.encode(), data))
    sample = _build_record(_take_sample(settings), {"": _take_sample(all_files)}, _take_sample(manifest))
    bound = _encoded_size(sample, 1) * _STRIDE // _SAMPLE
    if bound < _SURELY_SMALL:
        return bound
    if (share := _MOST_COMPRESSED / (1 + len(all_files) + len(manifest))) < 1:
        files_start, manifest_start = (data[: int(len(data) * share)] for data in (all_files, manifest))
        if (part := _encoded_size(_build_record(b"", {"": files_start}, manifest_start), 6)) > _SURELY_LARGE:
            return int(part / share)
    record = _build_record(settings, own, manifest)
    bound = _encoded_size(record, 1)
    return bound if bound < _SURELY_SMALL else _encoded_size(record, 9)


def _take_sample(data: bytes) -> bytes:
    return b"".join(data[start : start + _SAMPLE] for start in range(0, len(data), _STRIDE))


def _encoded_size(data: bytes, level: int) -> int:
    """Return the size of the data after compression and base64."""
    return len(zlib.compress(data, level)) * 4 // 3


def _build_record(settings: bytes, files: Files, manifest: bytes) -> bytes:
    """Approximate Helm's record of a release: the top chart's files in base64 and the rendered templates, as JSON."""
    parts = (b'{"name":"%b","data":"%b"}' % (name.encode(), base64.b64encode(data)) for name, data in files.items())
    return b"".join((settings, *parts, json.dumps(manifest.decode(errors="replace"), ensure_ascii=False).encode()))
