"""A file of a few hundred bytes must not cost minutes or gigabytes, whatever it claims."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

rasterio = pytest.importorskip("rasterio")
laspy = pytest.importorskip("laspy")
from PIL import Image  # noqa: E402

from gpuoutlier.io.rasters import open_pair  # noqa: E402

NONE, DEFLATE = 1, 8


def tiff(side, tile=None, strip=None, bands=1, compression=DEFLATE, sparse=False):
    data = zlib.compress(bytes(256))
    place = (0, 0) if sparse else (8, len(data))
    tags = {256: side, 257: side, 258: 8, 259: compression, 262: 1, 277: bands}
    if tile:
        tags |= {322: tile, 323: tile, 324: place[0], 325: place[1]}
    else:
        tags |= {273: place[0], 278: strip or side, 279: place[1]}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    head = b"II*\0" + struct.pack("<I", 8 + len(data)) + data
    return head + struct.pack("<H", len(tags)) + entries + bytes(4)


def picture(kind, **options):
    stream = io.BytesIO()
    Image.new("RGB", (16, 16), "teal").save(stream, kind, **options)
    return stream.getvalue()


def patched(data, at, layout, *values):
    return data[:at] + struct.pack(layout, *values) + data[at + struct.calcsize(layout) :]


def png(side, interlaced=False):
    data = patched(picture("PNG"), 16, ">IIBBBBB", side, side, 8, 2, 0, 0, interlaced)
    return patched(data, 29, ">I", zlib.crc32(data[12:29]))


def jpeg(side, progressive=False):
    data = picture("JPEG", progressive=progressive)
    frame = data.index(b"\xff\xc2" if progressive else b"\xff\xc0")
    return patched(data, frame + 5, ">HH", side, side)


def vrt(side, source=None):
    name = f'<SourceFilename relativeToVRT="1">{source}</SourceFilename>'
    inner = f"<SimpleSource>{name}</SimpleSource>" if source else ""
    band = f'<VRTRasterBand dataType="Byte" band="1">{inner}</VRTRasterBand>'
    return f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>'.encode()


def las(count=10, compress=True, modern=False, chunk=None, layer=None):
    header = laspy.LasHeader(version="1.4", point_format=6 if modern else 3)
    cloud, stream = laspy.LasData(header), io.BytesIO()
    cloud.x = cloud.y = cloud.z = np.arange(10.0)
    cloud.write(stream, do_compress=compress)
    data = patched(stream.getvalue(), 247, "<Q", count)
    if chunk:
        data = patched(data, data.index(b"laszip encoded") + 64, "<I", chunk)
    if layer:
        data = patched(data, struct.unpack_from("<I", data, 96)[0] + 8 + 30 + 4, "<I", layer)
    return data


def ply(vertices, faces=0, encoding="binary_little_endian"):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {vertices}\n{axes}element face {faces}\n"
        "property list uchar int vertex_indices\nend_header\n10 20 30 \n  \n\3"
    ).encode()


def pcd(points, encoding, count=1):
    head = (
        f"FIELDS x y z f\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 {count}\nWIDTH {points}\n"
        f"HEIGHT 1\nPOINTS {points}\nDATA {encoding}\n"
    )
    sizes = struct.pack("<II", 8, points * (12 + 4 * count) % 2**32)
    return head.encode() + sizes * ("compressed" in encoding) + b"1 2 3 4\n"


def npy(shape, dtype="<f8", body=bytes(24)):
    stream = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + body


# Sides of 1,000,000 are just within 2^40 pixels. Those of 8,000 and 4,500 are within what any
# file may claim.
FILES = {
    "beyond.tif": tiff(2**31 - 1),
    "one_strip.tif": tiff(1_000_000),
    "strips.tif": tiff(1_000_000, strip=1),
    "raw_strip.tif": tiff(1_000_000, compression=NONE),
    "strip_of_2gb.tif": tiff(46_000),
    "sparse_strip.tif": tiff(1_000_000, sparse=True),
    "sparse_tiles.tif": tiff(1_000_000, tile=1024, sparse=True),
    "tile.tif": tiff(16, tile=46_000),
    "sparse_tile.tif": tiff(16, tile=46_000, sparse=True),
    "bands.tif": tiff(8000, tile=256, bands=512, sparse=True),
    "allowed.tif": tiff(8000),
    "allowed_tile.tif": tiff(16, tile=8000),
    "beyond.png": png(2**31 - 1),
    "wide.png": png(1_000_000),
    "interlaced.png": png(30_000, interlaced=True),
    "allowed.png": png(4500),
    "wide.jpg": jpeg(65_500),
    "progressive.jpg": jpeg(30_000, progressive=True),
    "allowed.jpg": jpeg(4500),
    "allowed_progressive.jpg": jpeg(4500, progressive=True),
    "blank.vrt": vrt(1_000_000),
    "gaps.vrt": vrt(100_000, "real.tif"),
    "nested.vrt": vrt(16, "blank.vrt"),
    "of_a_tile.vrt": vrt(16, "sparse_tile.tif"),
    "count.las": las(2**32 - 1, compress=False),
    "count.laz": las(2**60),
    "one_chunk.laz": las(2**32 - 2, chunk=2**32 - 2),
    "chunk.laz": las(chunk=2**24),
    "allowed.laz": las(1_900_000, chunk=1_900_000),
    "layered.laz": las(2**32 - 2, modern=True, chunk=2**32 - 2),
    "layer.laz": las(modern=True, layer=2**32 - 1),
    "vertices.ply": ply(10**12),
    "faces.ply": ply(1, 10**12),
    "text.ply": ply(10**12, encoding="ascii"),
    **{f"{kind}.pcd": pcd(2**28 - 1, kind) for kind in ("ascii", "binary", "binary_compressed")},
    **{f"field_{kind}.pcd": pcd(1, kind, 2**28) for kind in ("ascii", "binary_compressed")},
    "rows.npy": npy((10**10, 3)),
    "overflow.npy": npy((2**62, 4)),
    "columns.npy": npy((0, 10**9), body=b""),
    "no_fields.npy": npy((10**15,), [], body=b""),
    "header.npy": b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{",
}

# A process of its own, so that its peak memory is theirs and a failure cannot stall the suite.
_READER = """
import json, re, sys
from gpuoutlier import FileError, InputError, detect_changes_in_files
from gpuoutlier.io.clouds import CLOUD_SUFFIXES, read_cloud

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

for name in sys.argv[1:]:
    before, message = peak(), None
    try:
        if name.endswith(CLOUD_SUFFIXES):
            read_cloud(name)
        else:
            detect_changes_in_files(name, name, device="cpu")
    except (FileError, InputError) as error:
        message = str(error)
    print(json.dumps([name, [message, peak() - before]]), flush=True)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the peak of memory is read from /proc")
    folder = tmp_path_factory.mktemp("absurd")
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    Image.new("L", (600, 600)).save(folder / "real.tif")
    command = [sys.executable, "-c", _READER, *FILES]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", FILES)
def test_an_absurd_size_is_refused_before_it_is_allocated(name, outcomes):
    message, growth = outcomes[name]
    assert len(FILES[name]) < 2000
    assert message
    assert "cannot read" in message
    assert growth < 300e6


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_an_empty_mask_of_a_large_scene_is_not_absurd(tmp_path):
    size = {"width": 60_000, "height": 60_000, "blockxsize": 1024, "blockysize": 1024}
    path, mosaic = tmp_path / "a.tif", tmp_path / "a.vrt"
    rasterio.open(path, "w", count=1, dtype="uint8", tiled=True, sparse_ok=True, **size).close()
    mosaic.write_bytes(vrt(60_000, "a.tif"))
    with open_pair(path, mosaic) as pair:
        assert pair.grid.width == 60_000
