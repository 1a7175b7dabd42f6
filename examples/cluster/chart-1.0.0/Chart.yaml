apiVersion: v2
name: backup-operator
description: An example chart that keeps its CRD in crds/.
version: 1.0.0
appVersion: 1.0.0
