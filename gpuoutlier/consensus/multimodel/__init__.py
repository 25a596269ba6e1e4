"""Several models at once, as a mixture on a graph of neighbours. See docs/segment.md."""
