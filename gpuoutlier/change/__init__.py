"""What changed between two images: the methods `Adaptive` and `Rerun`."""
