"""Nearest neighbours in a cloud, and what they show: normals, strays and changes."""
