"""`detect_series`."""

import itertools
import tracemalloc

import numpy as np
import pytest

import gpuoutlier as go

from ..cameras import shot, view
from ..series import FIELD, INSIDE, seasons


def history(looks, **options):
    """One letter a date: the field is as it was (.), changed (X) or under a masked cloud (c)."""
    scene, dates, masks = view(), [], []
    for number, look in enumerate(looks):
        seen, clear = scene.copy(), np.ones(scene.shape[:2], bool)
        seen[FIELD] += {".": 0, "X": 40, "c": 100}[look]
        clear[FIELD] = look != "c"
        dates.append(shot(seen, 0.8 + 0.15 * np.sin(number), number))
        masks.append(clear)
    return go.detect_series(dates, valid=masks, **options)


def by_definition(looks):
    """The first date and whether it is confirmed."""
    views = [(number, look) for number, look in enumerate(looks) if look != "c"]
    first, sightings, doubted = -1, 0, False
    for number, look in views[1:]:
        if look != views[0][1]:
            first, sightings, doubted = first if sightings else number, sightings + 1, False
        elif sightings >= 3 and not doubted:
            doubted = True
        else:
            first, sightings, doubted = -1, 0, False
    return first, sightings >= 2


@pytest.mark.parametrize(
    ("looks", "first"),
    [
        ("..XXX", 2),
        ("..cXX", 3),
        ("..X..", -1),
        (".XX..", -1),
        ("c..XX", 3),
        ("...X", 3),
        (".X", 1),
    ],
)
def test_a_lasting_change_is_dated_by_its_first_clear_view(looks, first, hardware):
    result = history(looks, device=hardware)
    assert (result.first[INSIDE] == first).all()
    assert (result.confirmed[INSIDE] == (0 < first < len(looks) - 1)).all()
    result.first[FIELD] = -1
    assert (result.first >= 0).sum() < 20
    assert (result.valid.all(), result.skipped, result.dates) == (True, {}, None)


def test_any_history_follows_the_definition():
    every = list(itertools.product(".Xc", repeat=7))
    for number in np.random.default_rng(0).choice(len(every), 30):
        looks = "".join((".", *every[number]))
        result = history(looks)
        assert (result.first[45, 65], result.confirmed[45, 65]) == by_definition(looks), looks


def test_seasons_and_clouds_in_strips_or_whole(device):
    dates, clear, truth = seasons(view((140, 160, 3)), 4)
    whole = go.detect_series(dates, valid=clear, device=device)
    assert np.mean((whole.first == truth)[truth >= 0]) > 0.9
    assert np.mean(whole.first[truth < 0] >= 0) < 0.005
    streamed = go.detect_series(dates, valid=clear, memory="1MB", device=device)
    for field in "first", "confirmed", "valid":
        assert np.array_equal(getattr(whole, field), getattr(streamed, field))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_long_series_does_not_drift(dtype):
    dates, clear, truth = seasons(view((120, 160, 3)), 60, dtype)
    clear[1:50, :30, :40] = False
    first = go.detect_series(dates, valid=clear).first
    assert np.mean((first == truth)[30:][truth[30:] >= 0]) > 0.9
    assert np.mean(first[truth < 0] >= 0) < 0.005


def test_changes_may_come_to_cover_most_of_the_scene():
    scene, dates = view((100, 200)), []
    for number in range(20):
        scene[:, 10 * number - 10 : 10 * number] += 40 * (0 < number <= 14)
        dates.append(shot(scene, seed=number))
    assert go.detect_series(dates).first[50, 5::10].tolist() == [*range(1, 15), *[-1] * 6]


@pytest.mark.parametrize("bad", [0, 1, 3, 5])
@pytest.mark.parametrize("kind", ["no data", "black", "cloud"])
def test_a_bad_date_is_passed_over_wherever_it_is(kind, bad):
    dates = np.stack([shot(view(), seed=k) for k in range(6)]).astype(np.float32)
    dates[3:, *FIELD] += 40
    dates[bad] = {"no data": np.nan, "black": 0, "cloud": view(seed=1) / 4 + 200}[kind]
    if kind == "no data":
        result = go.detect_series(dates)
    else:
        with pytest.warns(go.ReliabilityWarning, match=f"1 of 6 dates.*Date {bad}") as caught:
            result = go.detect_series(dates)
        assert caught[0].filename == __file__
    assert list(result.skipped) == [bad]
    assert (result.first[INSIDE] == (4 if bad == 3 else 3)).all()
    assert (result.first >= 0).sum() < 1.2 * dates[0, *FIELD, 0].size


def test_undeclared_fill_on_the_first_date_is_not_a_view():
    dates = np.stack([shot(view(), seed=k) for k in range(4)]).astype(np.float32)
    dates[2:, *FIELD] += 40
    dates[0, :, :80] = -9999
    assert (go.detect_series(dates).first[INSIDE] == 2).all()


def test_dates_may_differ_in_bands_and_type_and_be_masked():
    dates = [shot(view(), 0.7, k) for k in range(4)]
    for date in dates[1:]:
        date[FIELD] += 40
    hidden = np.zeros((96, 128, 3), bool)
    hidden[FIELD] = True
    dates[1], dates[3] = np.ma.MaskedArray(dates[1], hidden), np.float32(dates[3].mean(axis=2))
    assert (go.detect_series(dates).first[INSIDE] == 2).all()
    assert (go.detect_series(dates[:3], go.Rerun()).first[INSIDE] == 2).all()


def test_a_stack_on_disk_is_streamed_in_little_memory(tmp_path):
    dates, clear, _ = seasons(np.tile(view((200, 300, 3)), (8, 2, 1)), 4, np.float32)
    np.save(tmp_path / "dates.npy", np.moveaxis(dates, 3, 1))
    wanted = go.detect_series(dates, valid=clear).first
    stored = np.load(tmp_path / "dates.npy", mmap_mode="r")
    tracemalloc.start()
    found = go.detect_series(stored, valid=clear, channel_axis=0, memory="8MB").first
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found, wanted)
    assert peak < 1.5 * dates[0].nbytes


def test_bad_series_are_refused():
    frame = shot(view())
    for message, call in {
        "at least two": lambda: go.detect_series([frame]),
        "looks like one image": lambda: go.detect_series(frame),
        "a list or a stack": lambda: go.detect_series(iter([frame] * 2)),
        "date 1 is .* in size": lambda: go.detect_series([frame, frame[1:]]),
        "2 valid masks for 3 dates": lambda: go.detect_series([frame] * 3, valid=[None] * 2),
        "valid must have": lambda: go.detect_series([frame] * 2, valid=[None, frame[1:, :, 0]]),
        "no two dates.*no valid pixel": lambda: go.detect_series([frame, frame * np.nan]),
    }.items():
        with pytest.raises(go.InputError, match=message):
            call()
