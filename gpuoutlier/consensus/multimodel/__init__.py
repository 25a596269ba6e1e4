"""Several models at once, as a mixture on a graph of neighbours. See docs/methods/segment.md."""
