import io
import re
import struct

import numpy as np
import pytest

from gpuoutlier.errors import FileError, InputError
from gpuoutlier.io.clouds import CLOUD_SUFFIXES, check_cloud_output, read_cloud
from gpuoutlier.io.names import SCAN_SUFFIXES

laspy = pytest.importorskip("laspy")
pypcd4 = pytest.importorskip("pypcd4")

ROWS = 600  # more than the lines from which a text's layout is found
XYZ = np.random.default_rng(0).normal(0, 50, (ROWS, 3)).round(4)
KEEP = np.arange(ROWS) % 3 > 0
LABELS = {
    "inlier": KEEP.astype(np.uint8),
    "structure": np.arange(ROWS, dtype=np.int32) - 1,
    "residual": np.linspace(0, 1, ROWS, dtype=np.float32),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def typed(points, row="{} {} {}\n"):
    return "".join(row.format(*point, k=k) for k, point in enumerate(points.tolist()))


def make_las(path, version="1.4", point_format=6):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = [0.001, 0.002, 0.0003], [5e5, 5.4e6, 10]
    header.add_extra_dim(laspy.ExtraBytesParams("Inlier", "i2", scales=[0.1], offsets=[3.0]))
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('LOCAL_CS["site"]'))
    las = laspy.LasData(header)
    las.x, las.y, las.z = (XYZ + header.offsets).T
    las.intensity, las.classification, las.synthetic = np.arange(ROWS), KEEP * 6, KEEP
    las.points.array["Inlier"] = np.arange(ROWS)
    if version == "1.4":
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("site", 7, "notes", b"kept")])
    las.write(path)
    return path


def make_ply(path, encoding="binary_little_endian", lists=False):
    order = ">" if "big" in encoding else "<"
    head = f"ply\nformat {encoding} 1.0\ncomment from the yard\nelement vertex {ROWS}\n"
    head += "property float x\n" + "property list uchar short seen\n" * lists
    head += "property float y\nproperty float z\nproperty ushort inlier\n"
    head += "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    rows = [
        (f"fB{k % 3}hffH", x, k % 3, *range(k % 3), y, z, k) if lists else ("fffH", x, y, z, k)
        for k, (x, y, z) in enumerate(XYZ.tolist())
    ] + [("B3i", 3, 0, 1, 2), ("B4i", 4, 1, 2, 3, 4)]
    if encoding == "ascii":
        body = "".join(" ".join(map(str, row[1:])) + "\n" for row in rows).encode()
    else:
        body = b"".join(struct.pack(order + row[0], *row[1:]) for row in rows)
    return saved(path.parent, path.name, head.encode() + body)


def make_pcd(path, encoding="binary"):
    columns = [*XYZ.T, np.arange(ROWS) + 0xFF800000]
    cloud = pypcd4.PointCloud.from_points(columns, ["x", "y", "z", "rgba"], ["f4"] * 3 + ["u4"])
    cloud.metadata = cloud.metadata.derive(width=30, height=20, viewpoint=(1, 2, 3, 0, 1, 0, 0))
    cloud.save(path, pypcd4.Encoding(encoding))
    return path


def make_npy(path, array=XYZ):
    with path.open("wb") as file:
        np.save(file, array)
    return path


MAKERS = {
    "a.las": make_las,
    "a.LAZ": make_las,
    "little.ply": make_ply,
    "big.ply": lambda path: make_ply(path, "binary_big_endian"),
    "text.ply": lambda path: make_ply(path, "ascii"),
    "binary.pcd": make_pcd,
    "text.pcd": lambda path: make_pcd(path, "ascii"),
    "packed.pcd": lambda path: make_pcd(path, "binary_compressed"),
    "a.NPY": make_npy,
    "a.pts": lambda path: saved(path.parent, path.name, f"{ROWS}\n" + typed(XYZ)),
    "a.bin": lambda path: saved(path.parent, path.name, np.c_[XYZ, KEEP].astype("<f4").tobytes()),
    "a.xyz": lambda path: saved(path.parent, path.name, typed(XYZ, "{} {} {} 35\n")),
    "a.csv": lambda path: saved(path.parent, path.name, "n,X,Y,Z\n" + typed(XYZ, "{k},{},{},{}\n")),
}


@pytest.mark.parametrize("folder", ["formats", "clouds"])
def test_real_files_have_their_published_values_and_survive_writing(real_data, tmp_path, folder):
    rows = re.findall(
        r"(?m)^\| (\S+) \|.*?(\d+) points(.*)", (real_data / folder / "README.md").read_text()
    )
    assert len(rows) > 15
    for name, count, rest in rows:
        cloud = read_cloud(real_data / folder / name)
        assert cloud.points.shape == (int(count), 3), name
        if bounds := re.search(r"min \((.*?)\), max \((.*?)\)", rest):
            expected = np.loadtxt(bounds.groups(), delimiter=",")
            found = [np.nanmin(cloud.points, axis=0), np.nanmax(cloud.points, axis=0)]
            np.testing.assert_allclose(found, expected, rtol=0, atol=6e-4, err_msg=name)
        for target in (tmp_path / name, tmp_path / f"{name}.ply"):
            cloud.write(target, labels={"label": np.ones(int(count), np.uint8)})
            assert read_cloud(target).points.tobytes() == cloud.points.tobytes(), target.name


def test_real_tables_never_take_a_label_for_z(real_data):
    star = real_data / "points2d" / "star5_s0_o5.csv"
    assert read_cloud(star).columns == ("x", "y")
    with pytest.raises(InputError, match="no column is named z"):
        read_cloud(star, width=3)
    for name, width in (("homography/sene.csv", 4), ("rigid/indoor_mac.csv", 6)):
        path = real_data / "pairs" / name
        expected = np.loadtxt(path, delimiter=",", skiprows=1)[:, :width]
        assert np.array_equal(read_cloud(path, width=width).points, expected)
        with pytest.raises(InputError, match=path.name):
            read_cloud(path, width=10 - width)


@pytest.mark.parametrize("name", MAKERS)
def test_kept_points_come_back_exactly_from_every_output(tmp_path, name):
    cloud = read_cloud(MAKERS[name](tmp_path / name))
    single = cloud.path.suffix in (".ply", ".pcd", ".bin")
    assert cloud.points.dtype == (np.float32 if single else np.float64)
    np.testing.assert_allclose(cloud.points - cloud.points[0], XYZ - XYZ[0], atol=0.003)
    for suffix in {cloud.path.suffix, ".csv", ".tsv", ".xyz", ".ply", ".pcd", ".npy"}:
        target = tmp_path / f"out{suffix}"
        names = cloud.write(target, keep=KEEP, labels=None if suffix == ".bin" else LABELS)
        assert np.array_equal(
            read_cloud(target).points.astype(cloud.points.dtype), cloud.points[KEEP]
        )
        if names and suffix != ".pts" and (name, suffix) != ("a.xyz", ".xyz"):
            back = read_cloud(target, columns=list(names.values())).points.astype(np.float32)
            assert np.array_equal(back, np.column_stack(list(LABELS.values()))[KEEP])


@pytest.mark.parametrize("name", [name for name in MAKERS if name not in ("a.xyz", "a.csv")])
def test_keeping_nothing_writes_a_file(tmp_path, name):
    cloud = read_cloud(MAKERS[name](tmp_path / name))
    target = tmp_path / f"out{cloud.path.suffix}"
    cloud.write(target, keep=np.zeros(ROWS, bool), labels=None if name == "a.bin" else LABELS)
    assert target.read_text() == "0\n" if name == "a.pts" else not len(read_cloud(target).points)


@pytest.mark.parametrize("name", [name for name in MAKERS if name not in ("a.xyz", "a.csv")])
def test_a_truncated_file_is_never_a_smaller_cloud(tmp_path, name):
    data = MAKERS[name](tmp_path / name).read_bytes()
    for size in (3, 50, 250, len(data) // 2 + 1, len(data) - 70):
        with pytest.raises((FileError, InputError), match=re.escape(name)):
            read_cloud(saved(tmp_path, name, data[:size]))


@pytest.mark.parametrize("count", [ROWS // 2, 4_000_000_000])
@pytest.mark.parametrize("name", [name for name in MAKERS if name[-3:] not in "bin xyz csv"])
def test_a_wrong_count_is_refused(tmp_path, name, count):
    data = MAKERS[name](tmp_path / name).read_bytes()
    if name.lower().endswith((".las", ".laz")):
        data = data[:247] + struct.pack("<Q", count) + data[255:]
    else:
        data = data.replace(b"WIDTH 30", b"WIDTH %d" % (count // 20))
        data = data.replace(b"%d" % ROWS, b"%d" % count, 1)
    with pytest.raises(FileError, match=f"{name}.*(damaged|cut short)"):
        read_cloud(saved(tmp_path, name, data))


@pytest.mark.parametrize("place", [96, 100, 235, 243])
def test_absurd_las_records_are_refused(tmp_path, place):
    data = make_las(tmp_path / "a.las").read_bytes()
    with pytest.raises(FileError, match="damaged"):
        read_cloud(saved(tmp_path, "a.las", data[:place] + b"\xf0" * 4 + data[place + 4 :]))


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 6)])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_keeps_everything(tmp_path, version, point_format, suffix):
    path, target = make_las(tmp_path / "a.laz", version, point_format), tmp_path / f"b{suffix}"
    labels = {**LABELS, "classification": np.full(ROWS, 2, np.uint8)}
    names = read_cloud(path).write(target, keep=KEEP, labels=labels)
    assert list(names.values()) == ["inlier_2", "structure", "residual", "classification"]
    old, new = laspy.read(path), laspy.read(target)
    assert (str(new.header.version), new.point_format.id) == (version, point_format)
    assert new.header.are_points_compressed == (suffix == ".laz")
    assert np.array_equal(
        [new.header.scales, new.header.offsets], [old.header.scales, old.header.offsets]
    )
    for name in set(old.point_format.dimension_names) - {"classification"}:
        assert np.array_equal(new[name], np.asarray(old[name])[KEEP]), name
    for wanted, name in names.items():
        assert np.array_equal(new[name], labels[wanted][KEEP])
    assert new.vlrs.get("WktCoordinateSystemVlr")[0].string == 'LOCAL_CS["site"]'
    assert [record.record_data for record in new.evlrs or []] == [b"kept"] * (version == "1.4")


def test_the_first_version_of_las_stays_that_version(tmp_path):
    data = make_las(tmp_path / "a.las", "1.1", 1).read_bytes()
    cloud = read_cloud(saved(tmp_path, "a.las", data[:25] + b"\0" + data[26:]))
    cloud.write(tmp_path / "b.las", labels=LABELS)
    assert str(laspy.read(tmp_path / "b.las").header.version) == "1.0"
    assert np.array_equal(read_cloud(tmp_path / "b.las").points, cloud.points)


def test_a_class_that_does_not_fit_leaves_no_file(tmp_path):
    cloud = read_cloud(make_las(tmp_path / "a.las", "1.2", 3))
    with pytest.raises(FileError, match="0 to 31, not 40"):
        cloud.write(tmp_path / "b.las", labels={"classification": np.full(ROWS, 40, np.uint8)})
    assert list(tmp_path.iterdir()) == [cloud.path]


@pytest.mark.parametrize("lists", [False, True])
@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_keeps_comments_lists_and_faces(tmp_path, encoding, lists):
    cloud = read_cloud(make_ply(tmp_path / "a.ply", encoding, lists))
    assert np.array_equal(cloud.points, XYZ.astype(np.float32))
    cloud.write(tmp_path / "same.ply")
    assert (tmp_path / "same.ply").read_bytes() == cloud.path.read_bytes()
    cloud.write(tmp_path / "all.ply", labels=LABELS)
    assert (tmp_path / "all.ply").read_bytes()[-18:] == cloud.path.read_bytes()[-18:]
    assert cloud.write(tmp_path / "some.ply", keep=KEEP, labels=LABELS)["inlier"] == "inlier_2"
    data = (tmp_path / "some.ply").read_bytes()
    assert b"comment from the yard" in data
    assert b"element face" not in data
    back = read_cloud(tmp_path / "some.ply", columns=["inlier", "structure"]).points
    assert np.array_equal(back, np.c_[np.arange(ROWS), LABELS["structure"]][KEEP])
    if lists:
        with pytest.raises(FileError, match="list 'seen'"):
            cloud.write(tmp_path / "b.csv")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_keeps_its_shape_and_viewpoint(tmp_path, encoding):
    cloud = read_cloud(make_pcd(tmp_path / "a.pcd", encoding))
    cloud.write(tmp_path / "b.pcd", labels=LABELS)
    old, new = (pypcd4.PointCloud.from_path(tmp_path / name) for name in ("a.pcd", "b.pcd"))
    for key in ("width", "height", "viewpoint", "data"):
        assert getattr(new.metadata, key) == getattr(old.metadata, key)
    for name, expected in {**{name: old.pc_data[name] for name in old.fields}, **LABELS}.items():
        np.testing.assert_array_equal(new.pc_data[name], expected, strict=True)
    cloud.write(tmp_path / "b.npy")
    colours = np.load(tmp_path / "b.npy")[["red", "green", "blue", "alpha"]]
    assert colours[258].tolist() == (128, 1, 2, 255)


def test_pcd_padding_counts_and_normals(tmp_path):
    head = "FIELDS x y z _ normal_x normal_y normal_z _ h\nSIZE 4 4 4 1 4 4 4 1 2\n"
    head += "TYPE F F F U F F F U I\nCOUNT 1 1 1 4 1 1 1 4 2\nWIDTH 1\nPOINTS 1\nDATA binary\n"
    body = struct.pack("<3f4x3f4x2h", 1, 2, np.nan, 0, 0, 1, 7, -8)
    cloud = read_cloud(saved(tmp_path, "a.pcd", head.encode() + body))
    assert cloud.normals.tolist() == [[0, 0, 1]]
    cloud.write(tmp_path / "b.pcd")
    assert (tmp_path / "b.pcd").read_bytes().endswith(body)
    cloud.write(tmp_path / "b.csv")
    expected = "x,y,z,normal_x,normal_y,normal_z,h_0,h_1\n1.0,2.0,nan,0.0,0.0,1.0,7,-8\n"
    assert (tmp_path / "b.csv").read_text() == expected


def test_an_organised_array_keeps_its_shape(tmp_path):
    image = np.asfortranarray(XYZ.astype(">f4").reshape(20, 30, 3))
    cloud = read_cloud(make_npy(tmp_path / "a.npy", image))
    np.testing.assert_array_equal(cloud.points, XYZ.astype(np.float32), strict=True)
    cloud.write(tmp_path / "b.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), image, strict=True)
    cloud.write(tmp_path / "c.npy", labels=LABELS)
    assert np.array_equal(
        np.load(tmp_path / "c.npy")["structure"], LABELS["structure"].reshape(20, 30)
    )


@pytest.mark.parametrize("array", [XYZ.T, XYZ[0], XYZ.astype(object), XYZ.astype(complex)])
def test_arrays_that_are_no_cloud_are_refused(tmp_path, array):
    with pytest.raises(FileError, match=r"a\.npy"):
        read_cloud(make_npy(tmp_path / "a.npy", array))


TEXTS = {
    "tabs and spaces": lambda p: typed(p, "  {}\t{}   {} \n"),
    "windows": lambda p: "\ufeff" + typed(p, "{} {} {}\r\n"),
    "old mac": lambda p: "x y z\r" + typed(p, "{} {} {}\r"),
    "comments": lambda p: "#scan 7\n// by Ann\n" + typed(p[:-2]) + "\n# 1 2 3\n" + typed(p[-2:]),
    "cloudcompare": lambda p: f"//X,Y,Z,R\n{len(p)}\n" + typed(p, "{},{},{},9\n"),
    "savetxt": lambda p: "# id z y x\n" + typed(p, "{k} {2} {1} {0}\n"),
    "units": lambda p: "X (m) Y (m) Z (m)\n" + typed(p),
    "title": lambda p: "Scan of the north yard\n" + typed(p),
    "survey": lambda p: "Pt,Northing,Easting,Elevation,Code\n" + typed(p, "{k},{1},{0},{2},Bä\n"),
    "totals": lambda p: "id,x,y,z\n" + typed(p, "{k},{},{},{}\n") + "Total,1.5,2.5,3.5\n",
    "fenced": lambda p: "```\nx,y,z\n-,-,-\n" + typed(p, "{},{},{}\n") + "```\n",
    "quoted": lambda p: "x,y,z,note\n" + typed(p, '{},{},{},"a,\nb"\n'),
    "commas": lambda p: "X;Y;Z\r\n" + typed(p, "{};{};{}\r\n").replace(".", ","),
}


@pytest.mark.parametrize("rows", [9, ROWS])
@pytest.mark.parametrize("kind", TEXTS)
def test_text_as_people_save_it(tmp_path, kind, rows):
    text = TEXTS[kind](XYZ[:rows])
    cloud = read_cloud(saved(tmp_path, "a.txt", text))
    assert np.array_equal(cloud.points, XYZ[:rows])
    cloud.write(tmp_path / "same.txt")
    assert (tmp_path / "same.txt").read_bytes() == text.encode()
    for name in ("b.txt", "b.csv", "b.npy"):
        cloud.write(tmp_path / name, keep=KEEP[:rows], labels={"r": LABELS["residual"][:rows]})
        assert np.array_equal(read_cloud(tmp_path / name).points, XYZ[:rows][KEEP[:rows]]), name


@pytest.mark.parametrize("first", ["1 2 3\n", "nan nan nan\n" * 500])
def test_leading_rows_are_not_taken_for_a_header(tmp_path, first):
    text = first + typed(XYZ)
    points = read_cloud(saved(tmp_path, "a.xyz", text)).points
    np.testing.assert_array_equal(points, np.loadtxt(io.StringIO(text)))


def test_text_keeps_its_cells_and_gains_a_free_name(tmp_path):
    text = "x;y;Inlier;id\r\n1,50;2,0;=A1;007\r\n3;4;b;8\r\n5;;c;9\r\n"
    cloud = read_cloud(saved(tmp_path, "a.csv", text))
    np.testing.assert_array_equal(cloud.points, [[1.5, 2], [3, 4], [5, np.nan]])
    keep, labels = np.array([True, False, True]), {"inlier": np.float32([0.5, 1, 2])}
    assert cloud.write(tmp_path / "b.csv", keep=keep, labels=labels) == {"inlier": "inlier_2"}
    expected = b"x;y;Inlier;id;inlier_2\r\n1,50;2,0;=A1;007;0,5\r\n5;;c;9;2,0\r\n"
    assert (tmp_path / "b.csv").read_bytes() == expected
    cloud.write(tmp_path / "b.tsv")
    assert (tmp_path / "b.tsv").read_text().splitlines()[1] == "1,50\t2,0\t'=A1\t007"
    cloud.write(tmp_path / "b.npy")
    assert np.load(tmp_path / "b.npy")["id"].tolist() == ["007", "8", "9"]
    with pytest.raises(FileError, match="text in column 'Inlier'"):
        cloud.write(tmp_path / "b.ply")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x,y,score\n1,2,3\n", {"width": 3}, "no column is named z"),
        ("a,b,c\n1,2,3\n", {}, "no column is named x or y"),
        ("x,y,X\n1,2,3\n", {}, "several columns could be x"),
        ("1 5.5 6 7\n2 3.5 6 1\n3 9.5 2 7\n", {}, "number the rows"),
        ("101 5.5 6.1 7\n105 3.5 6.2 1\n230 9.5 2.3 7\n", {}, "number the rows"),
        ("x,y,z\n1,2,\n3,5,\n", {}, "column 'z' is empty"),
        ("7 2 3 4 5 6\n", {"width": 4}, "2-D or 3-D matches"),
        ("7 2\n", {"width": 3}, "but it has 2"),
        ("x;y\n1,234;2,500\n", {}, "decimal=','"),
        ("x,y\n1,2\n3,oops\n5,6\n", {}, "line 3, column 'y', holds 'oops'"),
        (typed(XYZ) + "1.5 2", {}, f"line {ROWS + 1} has 2 of the 3"),
        ("x,y\n1,2\n", {"columns": ["x", "w"]}, "no column is named 'w'"),
        ("x,y\n1,2\n", {"columns": ["x", "1"]}, "twice"),
    ],
)
def test_doubtful_text_names_the_cause(tmp_path, text, options, cause):
    with pytest.raises((InputError, FileError), match=rf"a\.txt.*{cause}"):
        read_cloud(saved(tmp_path, "a.txt", text), **options)


@pytest.mark.parametrize("name", ["a.ply", "a.pcd"])
def test_survey_coordinates_in_text_keep_their_digits_though_declared_float(tmp_path, name):
    points, axes = (
        XYZ + np.array([5e5, 5.4e6, 300]),
        "".join(f"property float {a}\n" for a in "xyz"),
    )
    head = {
        "a.ply": f"ply\nformat ascii 1.0\nelement vertex {ROWS}\n{axes}end_header\n",
        "a.pcd": f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {ROWS}\nDATA ascii\n",
    }
    cloud = read_cloud(saved(tmp_path, name, head[name] + typed(points)))
    for target in (tmp_path / "b.ply", tmp_path / "b.pcd", tmp_path / "b.csv"):
        cloud.write(target, labels=LABELS)
        assert np.array_equal(read_cloud(target).points, points)


def test_options_settle_doubtful_text(tmp_path):
    path = saved(tmp_path, "a.csv", "a;b;c\n1,234;2,500;7\n")
    assert read_cloud(path, columns=["3", "A"], decimal=",").points.tolist() == [[7, 1.234]]
    assert read_cloud(path, width=3, decimal=".").points.tolist() == [[1234, 2500, 7]]


def test_scans_are_known_by_the_suffixes_that_can_be_read():
    assert set(SCAN_SUFFIXES) == set(CLOUD_SUFFIXES)


def test_outputs_that_would_lose_something_are_refused(tmp_path):
    for suffix in CLOUD_SUFFIXES:
        check_cloud_output(f"a{suffix}", f"b{suffix.upper()}")
    for source, target in (("a.ply", "b.las"), ("a.las", "b.bin"), ("a.xyz", "b.obj")):
        with pytest.raises(FileError, match="must end in"):
            check_cloud_output(source, target)
    with pytest.raises(FileError, match="only x, y, z and intensity"):
        check_cloud_output("a.bin", "b.bin", labelled=True)
    cloud = read_cloud(saved(tmp_path, "a.csv", f"x,y,t\n1,2,{2**60 + 1}\n"))
    with pytest.raises(FileError, match="holds 't' exactly"):
        cloud.write(tmp_path / "b.ply")
    with pytest.raises(FileError, match="one of the inputs"):
        cloud.write(cloud.path, overwrite=True)
    with pytest.raises(InputError, match="keep must be bool"):
        cloud.write(tmp_path / "b.csv", keep=np.array([0]))
    with pytest.raises(InputError, match="matches come from"):
        read_cloud(make_ply(tmp_path / "a.ply"), width=4)
