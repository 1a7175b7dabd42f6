"""Replacing an installed CRD"""
