"""Each rule beside the function that fires it. The docstring of each subject is its heading in docs/rules.md."""
