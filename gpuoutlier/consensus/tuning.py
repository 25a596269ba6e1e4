"""RANSAC's tuned numbers. `bench/ransac_tuning.py` refits them. Lengths are in the frame."""

# The sample
SHARED_POINT = 1 / 512  # of a side's spread: matches whose ends are this near count once

# Evidence
CONTRAST = 2.0  # how much denser than its surroundings a shape must be
FAINT_CONTRAST, FAINT_WIDTH = 1.25, 1 / 16  # the same for a thin one, which gets less credit
BOUNDED = 4.0  # how much a cloud's outline adds to a wide band
THIN = 1 / 64  # the widest band that gets full credit
MARGIN = 2.0  # beyond the log of the number of tests
SHARPNESS = 0.4  # the power by which a thinner band of matches gains

# The search
PROMISING, WORTH_REFITS = 0.6, 0.8  # of the best raw score: after the screen, and on all rows
LEAST_GAIN = 0.01  # of a refit, for another to follow
RANKED_SHARE = 0.7  # of the winner's share of the top ranks, which a better model is taken to hold
LEAST_ROUNDS = 4
ROUNDS_BEYOND = 8
STRICTER_INSIDE = 4  # Replacing a sound model by a chance one would be worse than finding none.
FAIR_SHARE, OUTLINE_SHARE, CORE_SHARE = 0.15, 0.8, 0.75

# Doubt
SAME_POINT = 2.0  # widths, within which two inliers share an end
NEIGHBOURS = 1 / 16  # within which keypoints tend to be matched alike
APART = 3.0  # thresholds, beyond which an inlier lies off the simpler model
AS_WELL = 6.0  # the most variance of a simpler model that explains them as well, in the model's
