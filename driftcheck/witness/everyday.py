"""Strings that people write in manifests. A witness tries these before one that is made up from a pattern."""

from collections.abc import Iterator

from driftcheck.apiserver.nodes import kinds
from driftcheck.apiserver.validate import accepts
from driftcheck.model import Schema

_EVERYDAY = (
    *("example", "my-app", "MyApp", "my_app", "MY_APP", "My app", "app1", "example.com", "team/my-app"),
    *("30s", "5m", "1h", "1h30m", "500ms", "1.5h", "7d", "100m", "512Mi", "1Gi", "1.5Gi", "10G", "50%"),
    *("1", "10", "8080", "0.5", "-1", "0", "true", "1.2.3", "v1.2.3", "v1", "/data", "*", "*.example.com"),
    *("https://example.com", "http://example.com", "https://example.com/path", "example.com:8080"),
    *("registry.example.com/my-app:1.2.3", "s3://my-bucket/path", "admin@example.com", "10.0.0.1", "10.0.0.0/8"),
    *("0 3 * * *", "@daily", "03:00", "01:00-06:00", "2030-01-31", "2030-01-31T03:00:00Z"),
)


def list_everyday_strings(node: Schema) -> Iterator[str]:
    """Yield the familiar strings that a schema accepts, starting with its own default and example."""
    if "string" not in kinds(node):
        return
    for text in (node.get("default"), node.get("example"), *_EVERYDAY):
        if isinstance(text, str) and text and accepts(text, node):
            yield text
