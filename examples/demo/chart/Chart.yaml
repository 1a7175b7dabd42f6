apiVersion: v2
name: backup-operator
description: An example chart whose CRD has drifted from ../release.yaml.
version: 1.2.0
appVersion: 1.2.0
