"""One module for each command. Each builds requests, and calls the pipeline."""
