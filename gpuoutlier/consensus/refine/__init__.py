"""From the best hypothesis to a fit: its threshold, refits and inliers."""
