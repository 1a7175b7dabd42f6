"""Where reports go on GitHub: a PR comment, tracking issues, and a workflow's own files."""
