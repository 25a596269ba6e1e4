"""RD-RANSAC: a search that knows no geometry, and the models that it fits."""
