"""One module for each format. Each is a pure function of a report."""
