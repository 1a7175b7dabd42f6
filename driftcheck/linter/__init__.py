"""Rules about one side alone: will the CRD install, and which traps does it hold."""
