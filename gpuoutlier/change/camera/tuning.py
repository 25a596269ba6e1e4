"""The tuned numbers of alignment beyond a shift. `python -m bench.alignment_tuning` refits them."""

# ---- Blocks of the reduced copies

CORNER = 0.12  # the share of a block's gradients across their main direction, to prove anything
ALIKE = 0.35  # the share of its own product that a block's match must reach
INLIER = 0.7  # cells
SETTLED = 0.5  # the share of the corners that a plain shift must put in their places
SURE = 0.65  # and any other transform
BETTER = 1.02  # times the score of an earlier guess, to replace it
RIVAL = 0.8  # of the search's highest peak: another turn that is worth a closer look
ROUND = 0.25  # the share of a round part's gradients that a turn may disturb; a texture's is half

# ---- Newton's method

CHANCE = 0.05  # the share of a tile's variance that noise may explain
USUAL_STEP = 0.7  # cells; a tile that asks for this has half its weight
WORSE = 0.5  # A simpler transform will do if it adds this share to the misfit,
NEGLIGIBLE = 0.03  # or an error of so many cells.
