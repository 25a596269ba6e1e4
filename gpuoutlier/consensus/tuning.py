"""RANSAC's tuned numbers. `bench/ransac_tuning.py` refits them. Lengths are in the frame."""

# The sample
SHARED_POINT = 1 / 512  # of a side's spread: matches whose ends are this near count once

# Evidence
CONTRAST = 2.0  # how much denser than its surroundings a shape must be
FAINT_CONTRAST, FAINT_WIDTH = 1.25, 1 / 16  # the same for a thin one, which gets less credit
BOUNDED = 4.0  # how much a cloud's outline adds to a wide band
OUTLINE_ROWS = 64  # from which it adds all of that
EDGE_CONTRAST = 2.0  # how much denser than its one side a band at the cloud's edge must be
THIN = 1 / 64  # the widest band that gets full credit
MARGIN = 2.0  # beyond the log of the number of tests
SHARPNESS = 0.5  # the power by which a thinner band of matches gains
SHARP_ROWS = 500  # from which it gains all of that

# The search
PROMISING, WORTH_REFITS = 0.6, 0.8  # of the best raw score: after the screen, and on all rows
LEAST_GAIN = 0.03  # of a refit, for another to follow
RANKED_SHARE = 0.7  # of the winner's share of the top ranks, which a better model is taken to hold
LEAST_ROUNDS = 4  # however easy the problem
ROUNDS_BEYOND = 64  # that mix the inliers of a winner on a plane with other rows
PLANE_ROWS = 64  # of that plane, which are left to hold the model
DOMINANT_SHARE = 0.85  # of the inliers, from which a plane outvotes the rest
STRICTER_INSIDE = 4  # Replacing a sound model by a chance one would be worse than finding none.
FAIR_SHARE, THIN_SHARE = 0.15, 0.3  # of a thick winner, and a thin one, that a thinner must hold
OUTLINE_SHARE = 0.8  # of the rows, from which a winner may be the whole scene
CORE_SHARE = 0.75  # of such a winner, from which a thinner one is only its core

# Doubt
SAME_POINT = 2.0  # widths, within which two inliers share an end
APART = 2.5  # thresholds, beyond which an inlier lies off the simpler model
AS_WELL = 1.15  # the most variance, in the model's, of a simpler one that explains as well
AS_WELL_FOR_POINTS = 3.0  # The noise of a point is seldom the same in every direction.
FLAT_PEAK = 0.85  # the most variance, in a curved shape's, of a flat part of its inliers
DOUBTFUL_SHARE, FLAT_SHARE = 0.3, 0.48  # of them, from which that part casts doubt, and condemns
CLOSER, AS_CLOSE = 0.7, 1.25  # the deviation that replaces a doubted shape, and a wall, in theirs
BESIDE_A_HOLE = 0.1  # the most deviation of a flat shape that is found once rows are set aside

# The threshold
MCD_WIDTHS = 3.0  # within which the MCD is taken
SHELF_LAW = 2  # of the light tail: 64 degrees of freedom, halved so many times
SHELF_GAIN = 10.0  # in log-likelihood, for which near misses get a level of their own
