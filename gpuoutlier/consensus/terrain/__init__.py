"""The ground under a cloud: seeds on the lowest surface, then a grid of planes through them."""
