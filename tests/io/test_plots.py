import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

from gpuoutlier.io.plots.cloud_pictures import draw_matches, draw_points
from gpuoutlier.io.plots.panels import draw_distances

BLUE, ORANGE, RED = (0, 114, 178), (230, 120, 0), (204, 40, 60)
GREY, BLACK = (185, 185, 185), (20, 20, 20)
ONE, TWO = ["Inliers", "Outliers"], ["0: line", "1: circle", "Clutter"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.png"


@pytest.fixture
def texts(monkeypatch):
    """All that gets written on plots."""
    seen, draw = [], Text.draw

    def spy(text, renderer):
        seen.append(text.get_text())
        draw(text, renderer)

    monkeypatch.setattr(Text, "draw", spy)
    return seen


def without_legend(path):
    return np.asarray(Image.open(path))[:, :-250].astype(int)


def places(path, colour):
    """Columns and rows."""
    return np.argwhere((without_legend(path) == colour).all(axis=2))[:, ::-1]


def test_survey_points_keep_their_aspect_with_y_up_despite_far_ones(path, texts):
    box = np.random.default_rng(0).random((500, 2)) * (0.2, 0.1)
    labels = np.r_[box[:, 1] > 0.05, -1, -1, 0].astype(int)
    points = np.r_[box + np.array([5e5, 5.4e6]), [[0, 0], [1e300, 0], [np.nan, 1]]]
    draw_points(path, points, labels, TWO)
    low, high = places(path, BLUE), places(path, ORANGE)
    width, height = np.ptp(np.r_[low, high], axis=0)
    assert width > 750
    assert width / height == pytest.approx(2, rel=0.03)
    assert high[:, 1].mean() < low[:, 1].mean() - 150
    assert {"500000.10", "0", "1", f"1: circle ({np.sum(labels == 1)})", "Clutter (1)"} <= {*texts}


def test_structures_cover_outliers_and_have_distinct_colours(path, texts):
    spots = np.c_[np.arange(30), np.arange(30) % 5]
    names = [f"{k}: line" for k in range(30)] + ["Clutter"]
    draw_points(path, np.r_[spots, spots], np.r_[np.arange(30), [-1] * 30], names)
    inside = without_legend(path)[40:870, 85:915].reshape(-1, 3)
    colours, counts = np.unique(inside, axis=0, return_counts=True)
    assert (np.ptp(colours[counts > 15], axis=1) > 80).sum() >= 30
    assert not (inside == GREY).all(axis=1).any()
    assert {"19: line (1)", "and 10 more"} <= {*texts}


def test_a_curve_is_cut_to_the_frame(path):
    draw_points(path, np.eye(2), np.array([0, -1]), ONE, curve=np.array([[-1e9, 0.5], [1e9, 0.5]]))
    width, height = np.ptp(places(path, BLACK), axis=0)
    assert 830 < width <= 840
    assert height <= 2


def test_a_large_cloud_shows_in_three_views_and_is_counted_whole(tmp_path, texts):
    points = np.random.default_rng(0).random((450_000, 3), np.float32)
    labels = np.where(points[:, 2] < 0.3, 0, -1)
    draw_points(tmp_path / "a.JPG", points, labels, ONE)
    picture = without_legend(tmp_path / "a.JPG")
    top, front, oblique = np.array_split(picture[..., 2] - picture[..., 0] > 20, 3, axis=1)
    assert min(top.mean(), oblique.mean()) > 0.1
    assert front[450:570].mean() > 0.3 > 100 * front[:400].mean()
    assert f"Inliers ({np.sum(labels == 0):,})" in texts


@pytest.mark.parametrize("width", [2, 3])
def test_matches_are_joined_with_y_down_only_in_images(path, width):
    source = np.array([[0, 0, 0], [10, 10, 0]])[:, :width]
    draw_matches(path, np.c_[source, source + 500], np.array([0, -1]), ONE)
    assert (places(path, BLUE)[:, 1].mean() < 100) == (width == 2)
    between = without_legend(path)[:, 730]
    assert (between[:, 2] - between[:, 0] > 20).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize(("rows", "value"), [(0, 0), (1, 7), (1, -1e30), (5, np.nan)])
def test_nothing_to_see_is_still_a_picture(path, width, rows, value):
    points, labels = np.full((rows, width), value), np.zeros(rows, int)
    draw_points(path, points, labels, ONE)
    draw_matches(path, np.c_[points, points], labels, ONE)
    assert bool(len(places(path, BLUE))) == (rows == 1)


@pytest.mark.filterwarnings("error")
def test_column_names_are_plain_text_or_give_way(path, texts):
    draw_points(path, np.eye(3), np.zeros(3, int), ONE, ["$a^$", "高さ", "3"])
    assert {"$a^$", "y", "column 3"} <= {*texts}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cutoff", [3, np.inf])
def test_infinite_distances_lie_on_the_frame_and_missing_ones_nowhere(path, texts, cutoff):
    distances = np.array([[1, 1], [2, np.inf], [np.nan, np.nan]])
    draw_distances(path, distances, distances[:, 1] > 3, (2.5, cutoff))
    assert places(path, RED)[:, 1].mean() == pytest.approx(35, abs=1.5)
    assert {"Outliers (1)", "Other rows (1)"} <= {*texts}


def test_threads_and_a_users_settings_change_nothing_and_are_not_changed(tmp_path):
    def drawn(number):
        draw_points(tmp_path / f"{number}.png", np.eye(2), np.arange(2), TWO)
        return (tmp_path / f"{number}.png").read_bytes()

    plain = drawn(0)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "k", "font.size": 30}):
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(drawn, range(3))) == {plain}
        assert matplotlib.rcParams["font.size"] == 30


def test_only_a_plot_imports_matplotlib_and_none_imports_pyplot(path):
    code = """
import sys, pathlib, numpy as np
import gpuoutlier.cli, gpuoutlier.pipelines.table_files, gpuoutlier.pipelines.cloud_files
assert "matplotlib" not in sys.modules
from gpuoutlier.io.plots.cloud_pictures import draw_points
draw_points(pathlib.Path(sys.argv[1]), np.eye(2), np.zeros(2, int), "ab")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, path], cwd=Path(__file__).parents[2], check=True)
