"""From the text of a source to its documents."""
