"""Nearest neighbours in a cloud, and the normals that they give."""
