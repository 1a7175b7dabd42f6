"""The charts that a GitOps repository pins, and its objects as they will be applied."""
