"""The forms of `gpuoutlier batch`, what it writes, and what it redoes."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ..oracles import f1
from ..planted import planted
from ..scenes import pair

pytest.importorskip("rasterio")
from PIL import Image

from gpuoutlier.batch import local, sizing
from gpuoutlier.batch.pair_list import listed

from .folders import FOLDERS, contents, make_pairs, redone, report, save, statuses


def compared():
    return [
        tuple(os.path.relpath(record["inputs"][role]) for role in ("reference", "image"))
        for record in report().values()
    ]


def test_folders_are_matched_by_name(run):
    truths = make_pairs(["f10.png", "f2.png", "site/f2.tif", "f1.jpg"])
    Image.open("before/f10.png").save("before/f10.tif")
    os.remove("before/f10.png")
    for clutter in ("._f2.png", ".cache/f2.png", "f2.png.ovr", "Thumbs.db", "notes.docx"):
        Path("after", clutter).parent.mkdir(exist_ok=True)
        Path("after", clutter).write_text("clutter")
    status, output, errors = run(*FOLDERS, "--overlay", "--score", "--regions", "csv")
    assert (status, output.splitlines()[0]) == (0, "Done:     4 of 4")
    assert "Passing over 1 file of another kind" in errors
    masks = [record["outputs"]["mask"] for record in report().values()]
    assert masks == ["masks/f1.png", "masks/f2.png", "masks/f10.tif", "masks/site/f2.tif"]
    for name, truth in truths.items():
        record = report()[name[:-4]]
        assert (record["format"], record["version"]) == ("gpuoutlier-batch", 1)
        assert set(record["outputs"]) == {
            "mask",
            "thumbnail",
            "flip",
            "overlay",
            "score",
            "regions",
        }
        assert f1(np.array(Image.open(f"out/{record['outputs']['mask']}")) == 255, truth) > 0.9
    claimed = {name for record in report().values() for name in record["sizes"]}
    assert set(contents("out")) - claimed == {
        "report.jsonl",
        "report.html",
        "summary.csv",
        ".gpuoutlier.lock",
    }


def test_an_item_is_what_the_single_command_gives(run):
    make_pairs(["a.png"])
    options = ["--method", "rerun", "--degree", 1, "--bands", 1, "--nodata", 90, "--tile", 32]
    run(*FOLDERS, *options)
    single = run("changes", "before/a.png", "after/a.png", "-o", "m.png", "--json", *options)[1]
    assert report()["a"]["summary"] | {"outputs": {"mask": "m.png"}, "boxes": None} == json.loads(
        single
    )
    assert Path("m.png").read_bytes() == Path("out/masks/a.png").read_bytes()


def test_bad_files_and_missing_partners_fail_alone(run):
    make_pairs(["a.png", "cut.png", "new.png", "old.png", "twice.png"])
    os.truncate("after/cut.png", 900)
    os.remove("before/new.png")
    os.remove("after/old.png")
    os.rename("before/twice.png", "before/twice.tif")
    shutil.copy("before/twice.tif", "before/twice.jpg")
    status, _, errors = run(*FOLDERS)
    assert status == 4
    causes = {"cut": "cut short", "new": "no reference", "old": "no image", "twice": "could each"}
    for name, cause in causes.items():
        assert cause in report()[name]["error"]
        assert f"Failed: {name}: " in errors
    assert os.listdir("out/masks") == ["a.png"]
    make_pairs(["cut.png"])
    assert redone(run, *FOLDERS) == 4
    assert statuses()["cut"] == "done"


@pytest.mark.parametrize("images", [["f"], ["f/*.png"], ["f/**/*"], ["f/b.png", "f/c.png"]])
def test_one_reference_against_many(images, run):
    for name, pixels in zip("abc", [*pair()[:2], pair()[1]], strict=True):
        save(f"f/{name}.png", pixels)
    for output in ("f/earlier", "out"):
        assert run("batch", "changes", "f/a.png", *images, "-o", output)[0] == 0
    assert [Path(image).name for _, image in compared()] == ["b.png", "c.png"]


@pytest.mark.parametrize("output", ["after/out", "after", "."])
def test_outputs_are_not_taken_for_inputs(output, run):
    make_pairs(["a.png"])
    assert [redone(run, *FOLDERS[:-1], output) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("names", "source", "pairs"),
    [
        (["f1", "f2", "f10"], "s", [(0, 1), (1, 2)]),
        (["a/1", "a/2", "b/1", "b/2"], "s", [(0, 1), (2, 3)]),
        (["S2B_20240105", "S2A_20240110", "S2B_20240115"], "s", [(0, 1), (1, 2)]),
        (["2023-12-30/x", "2024-01-02/x"], "s/*/x.png", [(0, 1)]),
    ],
)
def test_a_series(names, source, pairs, run):
    paths = [os.path.normpath(f"s/{name}.png") for name in names]
    for k, path in enumerate(paths):
        save(path, pair()[k % 2])
    assert run("batch", "changes", "--series", source, "-o", "out")[0] == 0
    assert sorted(compared()) == sorted((paths[a], paths[b]) for a, b in pairs)


def test_a_series_is_not_ordered_by_guesswork(run):
    for name in ("01-02-2024", "15-01-2024"):
        save(f"s/{name}.png", pair()[0])
    status, _, errors = run("batch", "changes", "--series", "s", "-o", "out")
    assert (status, "dates end in the year" in errors) == (1, True)


def test_two_inputs_never_share_an_output(run):
    reference, image, _ = pair()
    save("reference.png", reference)
    for name in ("a.png", "a.jpg", "A.png", "a.png.png", "\u00e9.png", "e\u0301.png"):
        save(f"f/{name}", image)
    assert run("batch", "changes", "reference.png", "f", "-o", "out")[0] == 0
    masks = {name.casefold().replace("e\u0301", "\u00e9") for name in os.listdir("out/masks")}
    assert len(masks) == len(report()) == len(os.listdir("f"))


def test_a_list_with_areas_to_ignore(run):
    make_pairs(["a.png", "b.png"])
    for name, columns in (("left", slice(10)), ("right", slice(-20, None))):
        area = np.zeros((72, 101), np.uint8)
        area[:, columns] = 3
        save(f"lists [1]/{name}.png", area)
    Path("lists [1]/pairs.csv").write_text(
        "image,reference,ignore,name\n"
        '../after/a.png,../before/a.png,"right.png:classes=3,8",north/first\n'
        "../after/b.png,../before/b.png\n"
        "../after/b.png,../before/b.png\n"
        "../after/c.png,,\n"
        "../after/a.png,../before/a.png,,../outside\n"
    )
    arguments = ["--list", "lists [1]/pairs.csv", "--ignore", "lists [1]/left.png", "-o", "out"]
    assert run("batch", "changes", *arguments)[0] == 4
    records = report()
    assert records.pop("north/first")["summary"]["valid_pixels"] == 72 * 71
    assert records.pop("c")["error"] == "line 5 of pairs.csv names no reference"
    assert "cannot name a file" in records.pop("a")["error"]
    assert [record["summary"]["valid_pixels"] for record in records.values()] == [72 * 91] * 2
    os.utime("lists [1]/right.png", (1, 1))
    assert redone(run, "batch", "changes", *arguments) == 3


@pytest.mark.parametrize(
    "text",
    [
        "reference,image\nold/a 1.png,new/a.png\nold/b.png,new/b.png\n",
        "\ufeffBefore;After;Note\r\nold\\a 1.png;new\\a.png;x, y\r\n;;\r\nold/b.png;new/b.png;\r\n",
        "My pairs\n\nid\tImage\tReference\n1\tnew/a.png\told/a 1.png\n2\tnew/b.png\told/b.png",
        "# pairs\nold/a 1.png, new/a.png\nold/b.png, new/b.png\n",
        'sep=,\n"reference","image",\n"old/a 1.png","new/a.png",\n"old/b.png","new/b.png",\n',
    ],
)
def test_lists_as_people_save_them(text, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    assert [item.inputs for item in listed(tmp_path / "pairs.csv")] == [
        {"reference": f"{tmp_path}/old/{old}.png", "image": f"{tmp_path}/new/{new}.png"}
        for old, new in (("a 1", "a"), ("b", "b"))
    ]


@pytest.mark.parametrize("row", ['"a/1.tif,a/2.tif",b/*.tif', "a/1.tif,a/2.tif;b/*.tif"])
def test_a_listed_image_may_be_several_files(row, tmp_path):
    (tmp_path / "pairs.csv").write_text(f"reference{row[-8]}image\n{row}\n")
    (item,) = listed(tmp_path / "pairs.csv")
    bands = [f"{tmp_path}/a/{k}.tif" for k in (1, 2)]
    assert (item.name, item.inputs) == ("b", {"reference": bands, "image": f"{tmp_path}/b/*.tif"})


def test_only_what_changed_is_redone(run):
    make_pairs(["a.png", "b.png", "c.png"])
    run(*FOLDERS)
    whole = contents("out")
    assert redone(run, *FOLDERS, "--memory", "1GB", "--workers", 1, "--device", "cpu") == 0

    os.remove("out/masks/a.png")
    os.truncate("out/thumbnails/b.jpg", 10)
    os.makedirs("out/.gpuoutlier-debris/more")
    assert (redone(run, *FOLDERS), contents("out")) == (2, whole)
    os.truncate("out/report.jsonl", len(whole["report.jsonl"]) - 40)
    os.truncate("out/masks/c.png", 0)  # as after a power cut
    assert (redone(run, *FOLDERS), contents("out")) == (1, whole)

    save("after/a.png", pair(seed=9)[1])
    Path("before/b.pgw").write_text("2\n0\n0\n-2\n100\n100\n")
    assert redone(run, *FOLDERS) == 2
    assert redone(run, *FOLDERS, "--threshold", 4, "--score") == 3
    assert redone(run, *FOLDERS, "--threshold", 4) == 3
    assert os.listdir("out/scores") == []


def test_the_sources_of_a_vrt_count_as_inputs(run):
    make_pairs(["a.png"])
    Path("a.vrt").write_text(
        '<VRTDataset rasterXSize="101" rasterYSize="72"><VRTRasterBand dataType="Byte" band="1">'
        '<SimpleSource><SourceFilename relativeToVRT="1">before/a.png</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    arguments = "batch", "changes", "a.vrt", "after", "-o", "out"
    assert [redone(run, *arguments) for _ in range(2)] == [1, 0]
    os.utime("before/a.png", (1, 1))
    assert redone(run, *arguments) == 1


def test_items_that_leave_the_job_keep_their_outputs(run):
    make_pairs(["a.png", "b.png"])
    run(*FOLDERS)
    whole = contents("out")
    assert "Outdated: 1" in run("batch", "changes", "before/a*", "after/a*", "-o", "out")[1]
    assert statuses() == {"a": "done", "b": "outdated"}
    assert (redone(run, *FOLDERS), contents("out")) == (0, whole)


@pytest.mark.parametrize("name", ["masks/a.png", "report.jsonl", "report.html"])
def test_other_files_are_replaced_only_when_asked(name, run):
    make_pairs(["a.png"])
    os.makedirs("out/masks")
    Path("out", name).write_text("mine\n")
    for _ in range(2):
        status, _, errors = run(*FOLDERS)
        assert (bool(status), Path("out", name).read_text()) == (True, "mine\n")
        assert "--overwrite" in errors
    assert run(*FOLDERS, "--overwrite")[0] == 0


def test_an_input_is_never_replaced(run):
    make_pairs(["a.png"])
    run(*FOLDERS)
    mask = Path("out/masks/a.png").read_bytes()
    assert run("batch", "changes", "before", "out/masks", "-o", "out", "--overwrite")[0] == 4
    assert "one of the inputs" in report()["a"]["error"]
    assert Path("out/masks/a.png").read_bytes() == mask


def test_a_report_from_another_release(run):
    make_pairs(["a.png"])
    run(*FOLDERS)
    record = report()["a"]
    Path("out/report.jsonl").write_text(json.dumps(record | {"added later": 1}) + "\n")
    assert redone(run, *FOLDERS) == 0
    Path("out/report.jsonl").write_text(json.dumps(record | {"version": 2}) + "\n")
    before = contents("out")
    status, _, errors = run(*FOLDERS, "--overwrite")
    assert (status, "version 2" in errors, contents("out")) == (1, True, before)


def test_a_damaged_report_deletes_nothing_outside(run):
    make_pairs(["a.png"])
    run(*FOLDERS)
    Path("mine.txt").write_text("mine")
    record = report()["a"] | {"sizes": {"masks/../../mine.txt": 1}}
    Path("out/report.jsonl").write_text(json.dumps(record) + "\n")
    assert (run(*FOLDERS)[0], Path("mine.txt").exists()) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("before", 2, "BEFORE and AFTER"),
        ("before after --series after", 2, "BEFORE and AFTER"),
        ("before nowhere", 1, "no such file or folder"),
        ("missing.png after", 1, "no such file"),
        ("before after/*.tif", 1, "no file matches"),
        ("before after --ignore missing.geojson", 1, "no such file"),
        ("before after --memory lots", 1, "--memory"),
        ("before after --buffer -1", 1, "--buffer"),
        ("before after --regions shp", 1, "--regions"),
        ("before after --device tpu --threshold 4", 1, "device"),
        ("--list unnamed.csv", 1, "columns named reference and image"),
        ("--list unquoted.csv", 1, "quotation marks"),
    ],
)
def test_a_mistake_in_the_command_costs_no_output(arguments, status, message, run):
    make_pairs(["a.png"])
    Path("unnamed.csv").write_text("new,old\nafter/a.png,before/a.png\n")
    Path("unquoted.csv").write_text("reference,image,ignore\na.png,b.png,c.tif:bits=1,3\n")
    run(*FOLDERS)
    given = run("batch", "changes", *arguments.split(), "-o", "out")
    assert (given[0], message in given[2]) == (status, True)
    assert redone(run, *FOLDERS) == 0


@pytest.mark.slow
def test_many_clouds(run):
    os.mkdir("clouds")
    np.save("clouds/a.npy", planted("plane", 400, 0.5).data)
    np.savetxt("clouds/a.xyz", planted("plane", 400, 0.25).data)
    np.pad(planted("plane", 400, 0.5).data, ((0, 0), (0, 1))).astype("f4").tofile("clouds/k.bin")
    arguments = "batch", "fit", "plane", "clouds", "-o", "out", "--inliers"
    assert run(*arguments)[0] == 0
    assert len(np.load("out/inliers/a.npy.npy")) == pytest.approx(200, abs=10)
    assert report()["a.xyz"]["summary"]["inlier_count"] == pytest.approx(300, abs=10)
    assert report()["k"]["outputs"]["labelled"] == "labelled/k.ply"
    assert Path("out/report.html").read_text().count('"plots/') == 3

    np.save("clouds/noise.npy", np.random.default_rng(0).random((400, 3)))
    assert run(*arguments)[0] == 3
    Path("clouds/bad.ply").write_text("not a cloud")
    assert run(*arguments)[0] == 4
    assert (redone(run, *arguments), redone(run, *arguments, "--seed", 1)) == (1, 5)
    make_pairs(["k.png"])
    assert "outputs of batch fit" in run(*FOLDERS)[2]


def test_the_count_of_workers(monkeypatch):
    monkeypatch.setenv("GPUOUTLIER_THREADS", "8")
    monkeypatch.setattr(sizing, "usable_memory", lambda: 16e9)

    def plan(items, size, budget=None):
        count, settings = sizing.plan_workers(
            items, size, device="cpu", workers=None, budget=budget
        )
        return count, int(settings["GPUOUTLIER_THREADS"])

    assert [plan(1000, 1e6), plan(2, 1e6), plan(1000, 1e9)] == [(8, 1), (2, 4), (1, 8)]
    assert plan(1000, 1e9, budget=1.5e9) == (4, 2)


def test_spawned_workers_write_what_forked_ones_do(run, monkeypatch):
    make_pairs(["a.png", "b.png", "c.png"])
    assert run(*FOLDERS[:-1], "usual")[0] == 0
    monkeypatch.setattr(local, "sys", SimpleNamespace(platform="darwin", modules={}))
    assert run(*FOLDERS, "--workers", 2)[0] == 0
    assert contents("out") == contents("usual")


def test_a_gpu_has_one_worker(cupy):
    assert sizing.plan_workers(1000, 1000, device="gpu", workers=None, budget=None)[0] == 1
