"""Differences between two copies of a CRD"""
