"""What the API server does to an object: prune, default, validate. Also builds the objects that show it."""
