apiVersion: v2
name: backup-operator
description: This version adds the field compression.
version: 1.1.0
appVersion: 1.1.0
