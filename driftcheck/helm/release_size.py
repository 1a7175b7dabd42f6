"""An estimate of the Secret in which Helm records a release."""

import base64
import json
import zlib

from driftcheck.helm.render import Piece
from driftcheck.runtime.files import Files

_SURELY_SMALL = 800_000


def secret_bytes(files: Files, pieces: list[Piece]) -> int:
    """The top chart's files in base64 and the rendered templates, as JSON, gzipped, in base64 again."""
    own = [(name, data) for name, data in files.items() if not name.startswith("charts/") and name != "Chart.yaml"]
    # Helm records the default values parsed, which leaves out their comments.
    settings = b"".join(
        line for line in files.get("values.yaml", b"").splitlines() if not line.lstrip().startswith(b"#")
    )
    parts = [
        b'{"name":"%b","data":"%b"}' % (name.encode(), base64.b64encode(data))
        for name, data in own
        if name != "values.yaml"
    ]
    manifest = b"".join(
        b"---\n# Source: %b\n%b" % (piece.file.encode(), piece.data)
        for piece in pieces
        if piece.directory == "templates"
    )
    record = b"".join((settings, *parts, json.dumps(manifest.decode(errors="replace"), ensure_ascii=False).encode()))
    # Helm compresses at the best level, which is slow. Far from the limit, the fastest gives a good enough bound.
    size = len(zlib.compress(record, 1)) * 4 // 3
    return size if size < _SURELY_SMALL else len(zlib.compress(record, 9)) * 4 // 3
