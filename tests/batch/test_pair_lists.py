import pytest

from gpuoutlier.batch.pair_list import listed
from gpuoutlier.errors import FileError

ROWS = "a.png,b.png\nc.png,d.png\n"


def pairs(folder, text):
    (folder / "pairs.csv").write_bytes(text.encode())
    return [
        [item.inputs[role].removeprefix(f"{folder}/") for role in ("reference", "image")]
        for item in listed(folder / "pairs.csv")
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(
            head + ROWS.replace(",", delimiter)
            for delimiter in (",", ";", "\t", "|", "   ")
            for head in ("", f"before{delimiter}after\n", f"Pairs\nbefore_file{delimiter}after 1\n")
        ),
        "# a, b\n" * 1000 + "reference,image\n" + ROWS,
        "Before and after\n" + ROWS,
        "Before and after\nbefore after\n" + ROWS.replace(",", " "),
        "Pairs of May,\n,\n" + ROWS,
        "Reference and image files\nreference,image\n" + ROWS,
        "```csv\nreference,image\n" + ROWS + "```\n",
        "reference,image\n" + ROWS.replace("\nc", "\nreference,image\nc"),
        ("reference,image\n" + ROWS).replace("\n", "\r"),
        'reference,image,note\na.png,b.png,"blurred,\nsee e.png"\nc.png,d.png,5"\n',
        'note,reference,image\n"two\nlines",a.png,b.png\nx;y,c.png,d.png\n',
    ],
    ids=lambda text: repr(text[-50:]),
)
def test_a_list_gives_its_pairs_however_it_was_saved(tmp_path, text):
    assert pairs(tmp_path, text) == [["a.png", "b.png"], ["c.png", "d.png"]]


def test_without_a_header_the_rest_is_ignored_and_bands_may_be_joined(tmp_path):
    (tmp_path / "pairs.csv").write_text("a.tif,b.tif;c.tif,d.tif;roads.geojson\n")
    (item,) = listed(tmp_path / "pairs.csv", ["all.png"])
    assert item.inputs["image"] == [str(tmp_path / name) for name in ("c.tif", "d.tif")]
    assert item.inputs["ignore"] == ["all.png", str(tmp_path / "roads.geojson")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "rows of file names"),
        ("reference,image\n", "rows of file names"),
        ("a.png\nb.png\n", "columns named"),
        ("new,old\n" + ROWS, "columns named"),
        ("new,old\n" + ROWS.replace(",", ", "), "columns named"),
        ("reference,image\na.png,b.png,c.png\n", "line 2 has 3 cells"),
        ("reference,image,note\n" + ROWS.replace("\n", ',"\n'), "line 2 to line 3.*quotation"),
        ("note,reference,image\n" + '",a.png,b.png\n' * 2, "line 2 to line 3.*quotation"),
        ('reference,image\n"' + ROWS, "line 2.*quotation"),
        ('reference,image\n"' + ROWS * 9000, "line 2.*quotation"),
    ],
    ids=range(10),
)
def test_a_doubtful_list_names_the_cause(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        pairs(tmp_path, text)
