"""Your own objects"""
