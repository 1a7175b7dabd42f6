apiVersion: example.com/v1
kind: Backup
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  podTemplate:
    metadata:
      labels:
        team: storage
