"""Charts as Helm reads, renders and records them."""
