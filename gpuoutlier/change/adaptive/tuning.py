"""Every tuned number of `Adaptive`. `python -m bench.adaptive.refit` fits and judges them.

Images are in standard units: each band less its median, over its spread.
"""

# ---- The regression

TRIM = 2.5  # a cell with this many times the median squared residual has a quarter of the weight
FIRST_TRIM = 5.0  # the same, against the straight line
LIGHT_TRIM = 10.0  # and while the light is fitted, which must reach the corners
RIDGE = 0.01  # the pull of the curve towards the line, for each unit of the line's misfit
SHRINKAGE = 0.03  # of the residuals' covariance, towards a multiple of the identity
SIMPLER = 0.05  # the loss that a gain must save to replace a simpler one
CLIPPED_WEIGHT = 0.1  # in the fit, of a cell at the end of a sensor's range
LIGHT_GAIN = 0.5  # uneven light is used if it leaves at most this share of the variance
LIGHT_HINT = 0.1  # and is tried only if its first step would remove this share
DARK = 0.03  # of a band's level, added before taking ratios

# ---- The noise: its variance goes with powers of the texture, the level and the rarity

MOST_TEXTURE_POWER = 1.0
MOST_LEVEL_POWER = 2.0
MOST_RARITY_POWER = 1.5
TEXTURE_UNIT = 2.0  # times the median misfit of the line
LEVEL_FLOOR = 0.1  # of the median level
NOISE_CLIP = 3.0  # binary logarithms; a changed cell pulls no harder on the powers
NOISE_TRIM = 10.0  # times the median squared residual: beyond, a cell says little of the noise
NOISE_RIDGE = 0.1

# ---- Several frames of the empty scene

CALM = 3.0  # times the lower quartile of the cells' variances: what chance explains
UNREST_MARGIN = 4.0  # over the frames less one, since few frames may have missed the worst
CAUTION_MARGIN = 3.0  # log-odds, over the highest that an empty frame usually reaches
MOST_CAUTION = 4.0
LONE, BACKED = 1.5, 2.5  # far evidence, between which that caution fades out
UNREST_IN_PIXELS = 3.0  # a restless pixel's variance, for each unit of its cell's

# ---- The decision

HIGHEST_CUT = 8.0  # of Otsu's thresholds, or a large object would hide a faint one
MOST_ODDS = 8.0  # a cell's log-odds are limited to this size
POSSIBLE = -1.0  # A pixel is unchanged unless one of the nine cells around it has higher odds,
SURE = 1.0  # and changed if all have higher odds than this. Only the rest are judged themselves.

# Written by the script from here on.
# A row is a hidden unit: a weight for each input, its bias, and its weight in the sum.
# The last row holds the sum's own bias.
# fmt: off
# Inputs: ratio, curve, own, backward, detail, correlation, texture, far ratios, far backward, ratio
# over cut, curve over cut, one-band ratio, one-band curve, one band, noise, clumping, likeness,
# shake
CELL_NETWORK = (
    (-0.1884, -0.09773, -0.2244, 0.009995, -0.07772, -0.5282, -0.09483, -0.09027, -0.003773, 0.0108,
    -0.04175, -0.1686, 0.01975, -0.3441, -0.04184, 2.373, 0.9584, -0.2924, 3.826, -1.607),
    (0.08291, 0.09149, 0.1311, 0.1314, -0.2634, -0.1694, 0.006913, -0.3419, -0.3661, 0.00722,
    -0.03524, 0.1446, 0.08574, 0.2265, -0.02453, -0.5356, 0.7175, 0.2888, -0.3477, 1.769),
    (0.1176, -0.05524, -0.09595, -0.07365, -0.2523, 0.1359, -0.01961, 0.5279, 0.1519, -0.07124,
    -0.06617, 0.01666, -0.1501, 0.6629, 0.07797, -0.9841, -0.9216, 0.6757, 0.2588, 1.995),
    (0.06372, 0.3026, -0.09344, -0.3562, 0.1597, -0.1162, 0.008331, 0.2251, 0.08856, -0.08028,
    0.1438, -0.012, -0.09642, 0.9223, -0.1308, -4.284, 0.1046, -0.3977, -1.054, -2.951),
    (0.1261, 0.09468, -0.0149, -0.1659, 0.01088, 0.8724, 0.03553, 0.3094, -0.2485, 0.02329, 0.03268,
    0.1071, -0.07222, -1.181, -0.2606, 0.4388, -0.5358, -0.4299, -1.307, -2.646),
    (0.0707, -0.1273, 0.134, 0.2574, -0.3617, 1.307, -0.01541, -0.1791, 0.1121, 0.04725, -0.02886,
    -0.1463, -0.004153, -0.05972, -0.1257, -4.261, 0.2087, -0.4835, -0.9048, 2.547),
    (0.1221, 0.08118, -0.08727, -0.03118, -0.15, -0.4458, -0.03264, 0.2276, 0.1143, -0.291, -0.166,
    -0.253, -0.1309, 0.4178, 0.1146, -2.316, -0.6159, -0.4083, 0.4128, -2.466),
    (-0.03966, 0.008243, 0.1109, 0.004364, -0.2287, -2.11, -0.09523, -0.1148, 0.1297, 0.03658,
    -0.0357, 0.06674, -0.02269, -0.333, 0.01573, 4.646, 1.363, 0.4806, -2.825, -2.151),
    (-0.003938, -0.1977, 0.04207, -0.08529, 0.04446, -0.7034, 0.1646, -0.05553, -0.3168, 0.05726,
    -0.06608, 0.0611, -0.009594, -0.595, -0.1376, 3.297, -1.725, 0.1722, -0.1245, -2.388),
    (0.0007145, 0.001306, 0.1965, 0.1802, 0.1443, -0.4133, 0.04956, 0.06503, 0.06119, 0.004578,
    0.04188, -0.03922, 0.02446, -0.6679, 0.05133, -1.548, 0.9906, -0.15, -0.04362, 1.324),
    (-0.2466, -0.1273, -0.05508, -0.08585, -0.2154, -0.5377, 0.1343, -0.4793, -0.2644, -0.0264,
    0.0116, 0.09727, 0.1342, 0.392, 0.03233, -3.986, -0.8013, -0.7883, 5.318, -2.614),
    (-0.07086, -0.06829, 0.01631, 0.08001, 0.2936, -0.7735, -0.048, 0.07206, -0.1676, 0.1682,
    0.1304, 0.08882, 0.0617, -1.58, 0.2392, 0.6072, -0.05009, -1.893, 2.255, 2.861),
    (-0.09743, 0.03989, -0.06941, 0.1368, -0.1079, 2.182, -0.09682, -0.1845, 0.2746, 0.02985,
    -0.07623, -0.0001557, -0.02292, 0.2398, -0.02285, 5.118, 1.574, 0.8651, -3.956, -2.41),
    (-0.1441, -0.03672, 0.1258, 0.07862, 0.1547, -0.02239, 0.08548, -0.198, 0.05849, -0.09621,
    0.01004, -0.01273, -0.01924, 0.07199, -0.000262, -3.33, -2.469, 1.707, 0.6876, -2.52),
    (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2.862, 0),
)
# Inputs: odds, best odds, pixel, mean, opened, peak, one band, noise, clumping, likeness, shake
PIXEL_NETWORK = (
    (0.1598, 0.1472, 0.1989, -0.02534, 0.09318, -0.2653, 0.1187, -0.07429, -0.6497, 0.1451, 0.1446,
    0.734, 1.859),
    (-0.1278, -0.4434, 0.05904, 0.1513, -0.08968, 0.003297, 0.08176, 0.07233, 0.2968, -0.1475,
    0.2296, 0.7533, -2.866),
    (-0.2377, 0.2245, -0.3105, -0.1944, -0.28, 0.2409, -0.1042, -0.01295, 0.3781, 0.6375, -0.5218,
    -0.02378, -3.021),
    (0.01075, 0.001951, -0.002011, -0.03111, 0.001557, -0.07091, 0.07223, -0.01308, -0.2063,
    0.01217, 0.03647, 1.752, 0.3252),
    (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.6904, 0),
)
# fmt: on
