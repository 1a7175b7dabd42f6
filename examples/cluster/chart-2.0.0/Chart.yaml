apiVersion: v2
name: backup-operator
description: This version replaces the field keep with retention.
version: 2.0.0
appVersion: 2.0.0
