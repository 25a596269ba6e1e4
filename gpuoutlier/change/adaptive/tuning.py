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
UNREST_MARGIN = 1.0  # over the frames less one, since few frames may have missed the worst
CAUTION_MARGIN = 3.0  # log-odds, over the highest that an empty frame usually reaches
MOST_CAUTION = 4.0
LONE, BACKED = 1.5, 2.5  # far evidence, between which that caution fades out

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
    (0.0724, -0.1311, 0.1558, 0.2247, -0.3019, 1.521, -0.02404, -0.1005, 0.1288, 0.007809, -0.03258,
    -0.1695, 0.01628, -0.1945, -0.1205, -4.588, 0.04438, -0.5251, -1.017, 2.522),
    (-0.2081, -0.1482, -0.193, 0.03122, -0.1476, -0.791, -0.06627, -0.1185, -0.01598, 0.04967,
    -0.03086, -0.1777, 0.02395, -0.4183, -0.07185, 3.416, 0.7031, -0.1091, 3.8, -1.796),
    (0.06517, 0.04851, 0.1344, 0.1729, -0.3317, -0.07344, 0.04754, -0.3704, -0.2229, -0.03111,
    -0.0045, 0.1012, 0.07604, 0.1766, -0.02012, -1.211, 0.6027, 0.01035, -0.06108, 1.726),
    (0.1018, -0.004539, -0.07974, -0.05678, -0.1973, 0.06183, -0.01633, 0.4512, 0.2021, -0.1199,
    -0.142, -0.03038, -0.1458, 0.785, 0.06032, -0.716, -1.051, 0.5792, -0.03241, 1.915),
    (0.1562, -0.09496, 0.03628, -0.148, 0.04529, -0.7871, 0.06939, 0.03166, -0.3824, -0.02293,
    -0.1202, 0.09459, -0.09507, -0.9244, -0.1102, 4.352, -0.6829, 0.116, -1.407, -2.46),
    (0.01936, -0.04598, 0.02676, -0.02455, -0.2445, 0.4175, -0.01572, -0.04883, -0.2089, 0.1488,
    0.0919, 0.1631, 0.06327, -0.2643, 0.07635, -2.122, -0.05767, 0.02581, 3.931, 1.161),
    (0.08529, 0.09481, -0.05109, -0.2005, 0.1031, 1.43, 0.04189, 0.2303, -0.2385, 0.05421, 0.06457,
    0.2034, -0.01245, -1.106, -0.2815, -0.04936, -0.9382, -0.9562, -0.7636, -2.935),
    (0.07961, 0.05531, -0.05994, -0.01153, -0.03571, -0.09493, -0.05065, 0.1754, 0.07823, -0.226,
    -0.1336, -0.1506, -0.1511, 0.08289, 0.08185, -2.681, -0.7623, -0.6297, 0.965, -1.935),
    (-0.1542, -0.1433, 0.002151, -0.04607, -0.1486, -0.5869, 0.1237, -0.3858, -0.1852, -0.06715,
    -0.03136, 0.02856, 0.1047, 0.8502, 0.07585, -1.377, -0.5268, -1.044, 3.462, -2.132),
    (-0.1608, -0.1231, 0.147, 0.0906, 0.2018, -0.01618, 0.1231, -0.1722, 0.008573, -0.05875,
    -0.01812, 0.02924, -0.04817, 0.07187, -0.03524, -2.639, -2.552, 1.48, 0.5402, -2.605),
    (-0.007431, 0.006945, 0.1515, 0.1466, 0.2387, -0.01378, 0.08907, 0.03748, 0.02938, -0.00547,
    0.06248, -0.08543, 0.01745, -0.5902, 0.06024, -1.68, 0.6583, -0.2433, 0.07469, 1.217),
    (-0.1899, -0.1152, -0.08674, -0.07824, -0.18, -0.25, 0.09171, -0.2913, -0.1966, 0.01573,
    0.05371, 0.1437, 0.149, -0.4537, -0.002132, -4.586, -1.053, 0.1175, 4.753, -2.381),
    (-0.06448, -0.07777, -0.00361, 0.08288, 0.3492, -0.5697, -0.06422, 0.08767, -0.1809, 0.1153,
    0.1117, 0.09607, 0.09061, -1.601, 0.2158, 0.7902, -0.2004, -2.043, 2.272, 2.811),
    (-0.08288, 0.06421, -0.04649, 0.149, -0.1771, 2.039, -0.09912, -0.1855, 0.261, 0.01027, -0.0907,
    -0.06493, -0.002725, 0.2628, 0.01117, 4.8, 1.537, 1.005, -3.701, -2.408),
    (0.109, 0.3694, -0.08771, -0.3578, -0.01531, -0.41, 0.03412, 0.2088, 0.1049, -0.1975, 0.1387,
    -0.08918, -0.1254, 0.7956, -0.02817, -4.544, 0.06007, 0.01087, -0.4713, -3.097),
    (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2.239, 0),
)
# Inputs: odds, best odds, pixel, mean, opened, peak, one band, noise, clumping, likeness, shake
PIXEL_NETWORK = (
    (0.1712, 0.1538, 0.2235, -0.01366, 0.03573, -0.2508, 0.1455, -0.07396, -0.3925, 0.2679, 0.08424,
    0.5854, 1.912),
    (-0.1599, -0.4346, -0.005162, 0.1872, -0.06091, 0.001337, 0.000265, 0.0658, 0.04311, -0.1582,
    0.3214, 0.8271, -2.823),
    (-0.2317, 0.24, -0.2662, -0.283, -0.2288, 0.256, -0.1343, 0.0004339, 0.4223, 0.6894, -0.5368,
    -0.1409, -3.105),
    (-0.0004036, -0.001288, 0.0008053, -0.004867, -0.003776, -0.007479, 0.004869, -0.001358,
    -0.04117, -0.002611, 0.004198, 0.254, 0.02299),
    (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.8524, 0),
)
# fmt: on
