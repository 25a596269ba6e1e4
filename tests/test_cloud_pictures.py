import numpy as np
import pytest

from gpuoutlier.errors import FileError, InputError

Image = pytest.importorskip("PIL.Image")
from gpuoutlier.io.cloud_pictures import draw_matches, draw_points  # noqa: E402

BLUE, ORANGE, GREY, BLACK = (0, 114, 178), (230, 120, 0), (185, 185, 185), (20, 20, 20)


def places(path, colour):
    """Columns and rows, below the caption."""
    return np.argwhere((np.asarray(Image.open(path))[30:] == colour).all(axis=2))[:, ::-1]


def test_survey_points_keep_their_aspect_with_y_up_despite_far_ones(tmp_path):
    box = np.random.default_rng(0).random((500, 2)) * (0.2, 0.1)
    labels = np.r_[box[:, 1] > 0.05, -1, -1, 0].astype(int)
    points = np.r_[box + np.array([5e5, 5.4e6]), [[0, 0], [1e300, 0], [np.nan, 1]]]
    draw_points(tmp_path / "a.png", points, labels)
    low, high = places(tmp_path / "a.png", BLUE), places(tmp_path / "a.png", ORANGE)
    width, height = np.ptp(np.r_[low, high], axis=0)
    assert width > 750
    assert width / height == pytest.approx(2, rel=0.03)
    assert high[:, 1].mean() < low[:, 1].mean() - 150


def test_structures_cover_outliers_and_have_distinct_colours(tmp_path):
    spots = np.c_[np.arange(30), np.arange(30) % 5]
    draw_points(tmp_path / "a.png", np.r_[spots, spots], np.r_[np.arange(30), [-1] * 30])
    colours = np.unique(np.asarray(Image.open(tmp_path / "a.png"))[30:].reshape(-1, 3), axis=0)
    assert (np.ptp(colours, axis=1) > 0).sum() == 30
    assert not len(places(tmp_path / "a.png", GREY))


def test_a_curve_is_cut_to_the_frame_and_broken_at_nan(tmp_path):
    curve = [[-1e12, 0.5], [1e12, 0.5], [np.nan, np.nan], [0, 1e9], [1, 1e9]]
    draw_points(tmp_path / "a.png", np.eye(2), np.array([0, -1]), curve=curve)
    width, height = np.ptp(places(tmp_path / "a.png", BLACK), axis=0)
    assert width > 890
    assert height <= 2


def test_a_large_cloud_shows_in_three_views(tmp_path):
    points = np.random.default_rng(0).random((450_000, 3), np.float32)
    draw_points(tmp_path / "a.JPG", points, np.where(points[:, 2] < 0.3, 0, -1))
    picture = np.asarray(Image.open(tmp_path / "a.JPG")).astype(int)
    top, front, oblique = np.array_split(picture[..., 2] - picture[..., 0] > 20, 3, axis=1)
    assert min(top.mean(), oblique.mean()) > 0.1
    assert front[500:].mean() > 0.3 > 100 * front[:400].mean()


@pytest.mark.parametrize("width", [2, 3])
def test_matches_are_joined_with_y_down_only_in_images(tmp_path, width):
    source = np.array([[0, 0, 0], [10, 10, 0]])[:, :width]
    draw_matches(tmp_path / "a.png", source, source + 500, np.array([0, -1]))
    assert (places(tmp_path / "a.png", BLUE)[:, 1].mean() < 100) == (width == 2)
    picture = np.asarray(Image.open(tmp_path / "a.png")).astype(int)
    between = picture[30:, picture.shape[1] // 2]
    assert (between[:, 2] - between[:, 0] > 60).any()


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize(("rows", "value"), [(0, 0), (1, 7), (5, np.nan)])
def test_nothing_to_see_is_still_a_picture(tmp_path, width, rows, value):
    points, labels = np.full((rows, width), value), np.zeros(rows, int)
    draw_points(tmp_path / "a.png", points, labels)
    draw_matches(tmp_path / "b.png", points, points, labels)
    assert bool(len(places(tmp_path / "b.png", BLUE))) == (rows == 1)


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(FileError, match="must end in"):
        draw_points(tmp_path / "a.svg", np.eye(2), np.zeros(2, int))
    with pytest.raises(InputError, match="shape"):
        draw_points(tmp_path / "a.png", np.eye(2), np.zeros(3, int))
    with pytest.raises(InputError, match="integers"):
        draw_points(tmp_path / "a.png", np.eye(2), np.ones(2, bool))
