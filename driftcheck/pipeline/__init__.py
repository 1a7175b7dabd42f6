"""The one way from a request to a result: resolve, load, examine, prove, judge."""
