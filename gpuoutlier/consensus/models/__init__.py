"""The built-in models, one a file."""

from .affine import AFFINE
from .circle import CIRCLE
from .cylinder import CYLINDER
from .essential import ESSENTIAL
from .fundamental import FUNDAMENTAL
from .homography import HOMOGRAPHY
from .line2d import LINE_2D
from .line3d import LINE_3D
from .plane import PLANE
from .pose import POSE
from .rigid2d import RIGID_2D
from .rigid3d import RIGID_3D
from .similarity2d import SIMILARITY_2D
from .similarity3d import SIMILARITY_3D
from .sphere import SPHERE

_ALL = (
    LINE_2D, LINE_3D, CIRCLE, PLANE, SPHERE, CYLINDER, RIGID_2D, RIGID_3D, SIMILARITY_2D,
    SIMILARITY_3D, AFFINE, HOMOGRAPHY, FUNDAMENTAL, ESSENTIAL, POSE,
)  # fmt: skip
# A name stands for one model in each dimension that it has.
MODELS = {one.name: [model for model in _ALL if model.name == one.name] for one in _ALL}
