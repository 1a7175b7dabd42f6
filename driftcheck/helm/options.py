"""What a deployer can change about a chart's render, beside its values."""

from typing import NamedTuple


class PostRenderer(NamedTuple):
    """A kustomization that is applied to a chart's render, or to plain CRDs."""

    settings: str
    """Its labels, annotations and patches, as JSON. `post_render.build_post_renderers` makes them safe to run."""
    reaches_crds_directory: bool = False
    """Helm keeps `crds/` from a post-renderer. A tool that patches the output of `helm template` does not."""


class RenderOptions(NamedTuple):
    """The settings of one release that bear on its render."""

    kube_version: str = ""
    """What the templates are told, where that is not the cluster's own version."""
    skips_schema_validation: bool = False
    skips_hooks: bool = False
    default_values: str | None = None
    """JSON that stands in place of the chart's values.yaml."""
    fallback_values: str = ""
    """JSON values over which the chart's own values.yaml wins."""
    post_renderers: tuple[PostRenderer, ...] = ()
    """In the order in which they are applied."""
    gathers_crds: bool = False
    """All CRDs are moved into one file, as helmfile does when it rebuilds a chart to patch it."""
    gathers_into_templates: bool | None = None
    """Whether that file is a template, for a dependency, whose parent chart decides that."""
