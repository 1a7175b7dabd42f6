- id: driftcheck
  name: driftcheck
  description: Check the charts in driftcheck.toml against their releases.
  entry: driftcheck check
  language: python
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$|driftcheck\.toml$
