import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.clouds import read_cloud
from gpuoutlier.pipelines import cloud_files

from .fitting import CORNER, EVERY_OUTPUT, save, summary_of

laspy = pytest.importorskip("laspy")
Image = pytest.importorskip("PIL.Image")


def clutter(width=3, rows=600):
    return np.random.default_rng(0).uniform(0, 20, (rows, width)).round(3)


def room():
    """A sloping floor in the first 300 rows, a wall in the next 150, and clutter."""
    points, noise = clutter(), np.random.default_rng(1).normal(0, 0.01, 450)
    points[:300, 2] = 2 + 0.1 * points[:300, 0] + noise[:300]
    points[300:450, 1] = 7 + noise[300:]
    return (points + CORNER).round(3)


def matches():
    rows = 30 * clutter(4, 200)
    rows[:120, 2:] = rows[:120, :2] @ [[0.9, 0.1], [-0.2, 1.1]] + [30, 5]
    return rows + np.random.default_rng(1).normal(0, 0.3, rows.shape)


def labels_of(name):
    return read_cloud(name, columns=["inlier", "residual"]).points.T


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".xyz", ".csv", ".npy"])
def test_each_format_gives_the_librarys_fit_and_every_output(suffix, run):
    header = {".xyz": "# x y z", ".csv": "x,y,z"}.get(suffix)
    points = read_cloud(save("a" + suffix, room(), header)).points
    summary = summary_of(run, "plane", "a" + suffix, *EVERY_OUTPUT.format(suffix).split())
    fit = go.ransac(points, "plane")
    normal, offset = summary["parameters"].values()
    assert [*normal, offset] == fit.params.tolist()
    assert (summary["threshold"], summary["inlier_count"]) == (fit.threshold, fit.inliers.sum())
    assert fit.inliers[:300].mean() > 0.97
    for name, rows in (("l", slice(None)), ("i", fit.inliers), ("o", ~fit.inliers)):
        assert np.array_equal(read_cloud(name + suffix).points, points[rows])
    inlier, residual = labels_of("l" + suffix)
    assert np.array_equal(inlier, fit.inliers)
    np.testing.assert_allclose(residual, abs(points @ normal + offset), rtol=1e-6, atol=1e-8)
    assert len(os.listdir()) == 5


def test_a_survey_keeps_its_crs_and_the_words_reproduce_the_fit(run):
    output = run("fit", "plane", save("a.las", room()), "-o", "l.laz")[1]
    before, after = laspy.read("a.las"), laspy.read("l.laz")
    assert after.header.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["Site grid"]'
    for name in before.point_format.dimension_names:
        assert np.array_equal(before[name], after[name])
    assert (after.inlier.dtype, after.residual.dtype) == (np.uint8, np.float32)
    said = dict(line.split(":", 1) for line in output.splitlines())
    normal, offset = np.array(said["Normal"].split(","), float), float(said["Offset"])
    np.testing.assert_allclose(abs(after.xyz @ normal + offset), after.residual, atol=1e-4)
    assert said["Inliers"].split()[0] == str(after.inlier.sum())
    assert "the new one is 'inlier_2'" in run("fit", "plane", "l.laz", "-o", "again.las")[1]


def test_a_kitti_scan(run):
    scan = np.c_[room() - CORNER, np.arange(600)].astype("<f4")
    scan.tofile("a.bin")
    summary_of(run, "plane", "a.bin", "--inliers", "i.bin", "-o", "l.ply")
    kept = labels_of("l.ply")[0] == 1
    assert kept[:300].mean() > 0.97
    assert Path("i.bin").read_bytes() == scan[kept].tobytes()


def test_missing_points_are_neither_inliers_nor_outliers(run):
    points = room()
    points[[3, 500], 1], points[7, 0] = np.nan, np.inf
    summary = summary_of(run, "plane", save("a.npy", points), *EVERY_OUTPUT.format(".npy").split())
    counts = [summary[f"{kind}_count"] for kind in ("inlier", "outlier", "missing")]
    assert counts == [len(np.load("i.npy")), len(np.load("o.npy")), 3]
    assert sum(counts) == summary["rows"] == 600
    assert "neither" in summary["notes"][0]
    inlier, residual = labels_of("l.npy")
    assert np.flatnonzero(np.isnan(residual)).tolist() == [3, 7, 500]
    assert not inlier[[3, 7, 500]].any()


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".csv", ".npy"])
def test_no_model_is_said_and_leaves_nothing_stale(suffix, run):
    name = save("a" + suffix, clutter() + CORNER, "x,y,z")
    Path("i" + suffix).write_text("from an earlier run")
    options = [*EVERY_OUTPUT.format(suffix).split(), "--max-trials", 500, "--overwrite"]
    summary = summary_of(run, "plane", name, *options, status=3)
    assert [summary[key] for key in ("parameters", "threshold", "sigma")] == [None] * 3
    assert (summary["found"], summary["inlier_count"], summary["outlier_count"]) == (False, 0, 600)
    inlier, residual = labels_of("l" + suffix)
    assert not inlier.any()
    assert np.isnan(residual).all()
    assert len(read_cloud("o" + suffix).points) == 600
    if suffix == ".csv":
        assert Path("i.csv").read_text() == "x,y,z\n"
    else:
        assert len(read_cloud("i" + suffix).points) == 0
    status, output, _ = run("fit", "plane", name, *options)
    assert (status, output.splitlines()[0]) == (3, f"No model:  {summary['reason']}")
    assert "raise --max-trials" in output


def test_limits_and_search_options_reach_the_fit(run):
    options = "--parallel-to 0,0,-1 --max-angle 5 --threshold 0.04 --confidence 0.99 --seed 4"
    summary = summary_of(
        run, "plane", save("a.npy", room()), *options.split(), "--sampler", "uniform"
    )
    wall = go.Plane(parallel_to=(0, 0, -1), max_angle=5)
    fit = go.ransac(room(), wall, threshold=0.04, confidence=0.99, rng=4, sampler="uniform")
    assert summary["parameters"]["normal"] == fit.params[:3].tolist()
    assert (summary["threshold"], summary["trials"]) == (0.04, fit.trials)
    assert fit.inliers[300:450].all()


def test_a_line_in_two_dimensions_is_drawn(run):
    Path("a.csv").write_text(Path(save("a.csv", room(), "t,u,v")).read_text().replace(",", ";"))
    summary = summary_of(run, "line", "a.csv", "-c", "t", "-c", "3", "--plot", "p.png")
    assert (summary["dimension"], summary["columns"]) == (2, ["t", "v"])
    across, up = summary["parameters"]["normal"]
    assert -across / up == pytest.approx(0.1, abs=1e-3)
    picture = np.array(Image.open("p.png"))[:, :920]  # without the legend
    curve, dots = (np.argwhere((picture == c).all(axis=2)) for c in (20, (0, 114, 178)))
    assert np.ptp(curve[:, 1]) > 700
    assert abs(np.polyval(np.polyfit(*curve.T[::-1], 1), dots[:, 1]) - dots[:, 0]).max() < 8


def test_matches(run):
    name = save("a.csv", matches(), "x1,y1,x2,y2")
    output = run("fit", "homography", name, *EVERY_OUTPUT.format(".csv").split())[1]
    matrix = np.loadtxt([line.removeprefix("Matrix:") for line in output.splitlines()[1:4]])
    np.testing.assert_allclose(matrix[:2, :2], [[0.9, -0.2], [0.1, 1.1]], atol=0.01)
    assert labels_of("l.csv")[0][:120].mean() > 0.97
    assert Image.open("p.png").width > 1400


@pytest.fixture
def asked(monkeypatch, run):
    """What the command hands to `ransac`, without the wait for each model to compile."""

    def refuse(data, model, **options):
        raise LookupError(data, model)

    def ask(*arguments):
        with pytest.raises(LookupError) as stop:
            run("fit", *arguments)
        return stop.value.args

    monkeypatch.setattr(cloud_files, "ransac", refuse)
    return ask


@pytest.mark.parametrize(
    ("model", "count", "header", "width"),
    [
        ("line", 3, "x,y,z", 3),
        ("line", 3, "x,y,label", 2),
        ("line", 2, None, 2),
        ("circle", 3, "x,y,z", 2),
        ("rigid", 6, "x1,y1,z1,x2,y2,z2", 6),
        ("rigid", 6, "x1,y1,x2,y2,score,label", 4),
        ("rigid", 5, None, 4),
        ("rigid", 6, None, 6),
    ],
)
def test_the_file_decides_the_dimension(model, count, header, width, asked):
    data, _ = asked(model, save("a.csv", clutter(count), header))
    assert np.array_equal(data, clutter(count)[:, :width])


@pytest.mark.parametrize(("spoilt", "value"), [(0, 0), (100, np.nan), (400, np.nan), (600, 0)])
def test_a_cylinder_takes_the_files_normals_if_most_are_usable(spoilt, value, asked):
    rows = clutter(6)
    rows[:spoilt, 3:] = value
    options = ["--radius", "1,2", "--direction", "0,0,1"]
    data, model = asked("cylinder", save("a.csv", rows, "x,y,z,nx,ny,nz"), *options)
    assert model == go.Cylinder(radius=(1, 2), direction=(0, 0, 1))
    np.testing.assert_array_equal(data, np.hsplit(rows, 2) if spoilt < 300 else rows[:, :3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cone a.csv", "MODEL must be one of 'line'"),
        ("plane missing.las", "missing.las: no such file"),
        ("plane a.obj", "must end in .las"),
        ("plane cut.las", "cut short"),
        ("plane few.csv", "few.csv: the plane fit needs at least 5"),
        ("plane flat.csv", "no column is named z"),
        ("plane a.csv -c x -c y", "3 columns are needed"),
        ("rigid a.csv -c x -c y", "4 or 6 columns are needed"),
        ("homography cut.las", "it holds points"),
        ("plane a.csv --radius 1", "--radius does not apply to plane"),
        ("affine a.csv --max-angle 3", "--max-angle does not apply to affine"),
        ("line a.csv --normal 0,0,1", "only to plane"),
        ("plane a.csv --normal up", "--normal takes only numbers"),
        ("plane a.csv --normal 0,1", "--normal must be 3 numbers"),
        ("plane a.csv --normal 0,0,1 --parallel-to 1,0,0", "--normal or --parallel-to, not both"),
        ("plane a.csv --max-angle 5", "--max-angle needs --normal"),
        ("sphere a.csv --radius 2,1", "--radius must be"),
        ("line flat.csv --direction 0,0,1", "its points are 2-D"),
        ("plane a.csv --decimal x", "--decimal must be"),
        # These are refused before the damaged file is read.
        ("plane cut.las --threshold 0", "threshold"),
        ("plane cut.las --confidence 99", "confidence"),
        ("plane cut.las --sampler best", "sampler"),
        ("plane cut.las --device tpu", "device"),
        ("plane cut.las --plot p.svg", "must end in .png"),
        ("plane cut.las -o a.csv", "--overwrite"),
        ("plane cut.las -o cut.las --overwrite", "one of the inputs"),
        ("plane cut.las -o i.csv", "same name"),
        ("plane cut.las -o nowhere/l.las", "no folder nowhere"),
        ("plane a.csv -o l.las", "round the coordinates"),
        ("plane a.bin -o l.bin", "only x, y, z and intensity"),
        ("homography a.csv -o l.ply", "not matches"),
        # This fails after the inliers have been written.
        ("plane named.csv -o l.ply", "cannot hold the text"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message, run, tmp_path):
    rows = Path(save("a.csv", room(), "x,y,z")).read_text()
    Path("named.csv").write_text(rows.replace("\n", ",name\n"))
    Path("a.obj").touch()
    save("few.csv", room()[:3])
    save("flat.csv", room()[:, :2], "x,y")
    os.truncate(save("cut.las", room()), 3000)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, output, errors = run("fit", *arguments.split(), "--inliers", "i.csv")
    (line,) = [line for line in errors.splitlines() if not line.startswith("Compiling")]
    assert (status, output) == (1, "")
    assert line.startswith("Error: ")
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_file_libraries_are_imported_only_when_used():
    code = "import sys, gpuoutlier.cli, gpuoutlier.pipelines.cloud_files; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"laspy", "PIL", "rasterio"}.isdisjoint(done.stdout.split())


def test_real_files(real_data, run):
    ground = summary_of(run, "plane", real_data / "formats" / "las12_plane_large_offset.laz")
    assert ground["parameters"]["normal"][2] > 0.999
    assert ground["inlier_count"] > 0.95 * ground["rows"]
    summary_of(run, "homography", real_data / "pairs" / "homography" / "sene.csv", "-o", "l.csv")
    label, inlier = read_cloud("l.csv", columns=["label", "inlier"]).points.T
    assert np.mean(label[inlier == 1] > 0) > 0.95


def test_all_labels_and_lists_every_structure(run):
    name = save("a.las", room())
    summary = summary_of(run, "plane", name, "--all", *EVERY_OUTPUT.format(".las").split())
    labels = laspy.read("l.las").structure
    assert labels.dtype == np.int32
    assert np.array_equal(labels, go.segment(read_cloud(name).points, "plane").labels)
    floor, wall = summary["structures"]
    assert [floor["inlier_count"], wall["inlier_count"]] == np.bincount(labels + 1)[1:].tolist()
    assert wall["parameters"]["normal"][1] > 0.999
    assert np.shape(floor["extent"]) == (4, 3)
    assert len(laspy.read("i.las")) == summary["inlier_count"] == (labels >= 0).sum()
    output = run("fit", "plane", name, "--all", "--max-structures", 1)[1]
    titles, row = (re.split(r"\s\s+", line.strip()) for line in output.splitlines()[1:3])
    cells = dict(zip(titles, row, strict=True))
    assert (cells["Model"], cells["Rows"]) == ("plane", f"{floor['inlier_count']:,}")
    assert abs(float(cells["Normal or axis"].split(",")[2])) == pytest.approx(
        abs(floor["parameters"]["normal"][2]), abs=1e-3
    )
    assert not summary_of(run, "plane", name, "--all", "--min-size", 500, status=3)["structures"]


def test_each_limit_goes_to_the_models_it_suits(run, monkeypatch):
    def refuse(data, models, **options):
        raise LookupError(*models)

    monkeypatch.setattr(cloud_files, "segment", refuse)
    limits = ["--normal", "0,0,1", "--max-angle", 5, "--radius", "1,2"]
    with pytest.raises(LookupError) as stop:
        run("fit", "plane,cylinder,line", save("a.npy", room()), "--all", *limits)
    floor = go.Plane(normal=(0, 0, 1), max_angle=5)
    assert stop.value.args == (floor, go.Cylinder(radius=(1, 2)), "line")


def yard():
    """Ground, and from row 500 on, things 3 above it."""
    points = clutter()
    points[:, 2] = 0.1 * points[:, 0] + 3 * (np.arange(600) >= 500)
    return points + CORNER


def test_cell_classifies_the_ground(run):
    survey, ground = laspy.read(save("a.las", yard())), np.arange(600) < 500
    survey.classification = np.tile([0, 2, 6], 200)
    survey.write("a.las")
    summary = summary_of(run, "plane", "a.las", "--cell", 4, *EVERY_OUTPUT.format(".laz").split())
    assert (summary["cell"], summary["inlier_count"], len(laspy.read("o.laz"))) == (4, 500, 100)
    after = laspy.read("l.laz")
    assert np.array_equal(
        after.classification, np.where(ground, np.tile([2, 2, 6], 200), np.tile([0, 1, 6], 200))
    )
    assert list(after.point_format.extra_dimension_names) == ["height"]
    np.testing.assert_allclose(after.height, 3 * ~ground, atol=0.1)
    assert "Ground:    500 of" in run("fit", "plane", "a.las", "--cell", "auto", "-o", "l.ply")[1]
    assert np.array_equal(read_cloud("l.ply", columns=["ground", "height"]).points[:, 0], ground)


def test_a_batch_takes_all_and_cell(run):
    save("a.las", yard())
    for options, added in (("--cell auto", "height"), ("--all --min-size 50", "structure")):
        status, _, errors = run(*f"batch fit plane a.las -o out --workers 1 {options}".split())
        assert status == 0, errors
        assert list(laspy.read("out/labelled/a.las").point_format.extra_dimension_names) == [added]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plane --all --threshold 1", "--threshold does not apply with --all"),
        ("plane --all --confidence 0.999", "--confidence does not apply with --all"),
        ("plane --all --cell 3", "--cell does not apply with --all"),
        ("plane,line --all --radius 1", "--radius does not apply to plane or line"),
        ("plane,circle --all", "of one dimension"),
        ("affine,homography --all", "no transform"),
        ("plane,plane --all", "twice"),
        ("plane,sphere", "needs --all"),
        ("plane --min-size 3", "--min-size needs --all"),
        ("sphere --cell 3", "only to plane"),
        ("plane --cell 3 --normal 0,0,1", "--normal does not apply with --cell"),
        ("plane --cell big", "--cell must be auto or"),
        ("plane --cell 0.001", "too small"),
    ],
)
def test_options_that_do_not_go_together(arguments, message, run):
    status, output, errors = run("fit", *arguments.split(), save("a.npy", yard()))
    assert (status, output) == (1, "")
    assert message in errors
