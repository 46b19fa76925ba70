"""Decoding, against live Pillow."""

import io
import random
import struct
import subprocess

import numpy as np
import pytest
from image_files import exif, png, png_chunk, saved, tiff, tiff_page
from PIL import Image, ImageOps

BAD_INPUT, UNSUPPORTED, TOO_LARGE = 1, 2, 3
WHITE_IS_ZERO, GREY, RGB = 0, 1, 2


def samples(channels, bits=8, seed=0):
    return np.random.default_rng(seed).integers(0, 2**bits, (37, 53, channels))


def picture(mode, seed=0):
    image = Image.fromarray(samples(4, seed=seed).astype(np.uint8))
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


def on_white(image):
    image = image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return np.asarray(page)


def seen_by_pillow(data):
    return on_white(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


@pytest.fixture
def decode_all(build, tmp_path, reads_tiff):
    """For each file, its pixels or (status, message). Nothing may be printed."""

    def run(files):
        if not reads_tiff and any(data[:2] in (b"II", b"MM") for data in files):
            pytest.skip("built without libtiff")
        paths = [tmp_path / f"{i}.png" for i in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        done = subprocess.run([build / "probe_image_decode", *paths], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        output, results = io.BytesIO(done.stdout), []
        for _ in files:
            first, second, *message = output.readline().decode(errors="replace").split(" ", 2)
            if first == "error":
                results.append((int(second), *message))
            else:
                pixels = output.read(int(first) * int(second) * 3)
                results.append(np.frombuffer(pixels, np.uint8).reshape(int(second), -1, 3))
        assert not output.read()
        return results

    return run


@pytest.fixture
def decodes_to(decode_all):
    def check(data, expected):
        (result,) = decode_all([data])
        assert not isinstance(result, tuple), result
        np.testing.assert_array_equal(result, expected, strict=True)

    return check


@pytest.fixture
def refuses(decode_all):
    def check(data, status, cause):
        (result,) = decode_all([data])
        assert isinstance(result, tuple), "it was decoded"
        assert result[0] == status and cause in result[1], result

    return check


def frames(mode):
    return {"save_all": True, "append_images": [picture(mode, 1), picture(mode, 2)]}


def as_ycck(data):
    """Sets the transform in Adobe's marker."""
    at = data.index(b"Adobe") + 11
    return data[:at] + b"\2" + data[at + 1 :]


FILES = {
    **{f"png-{m}": saved(picture(m), "PNG") for m in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "png-palette-4-bit": saved(picture("RGB").quantize(16), "PNG", bits=4),
    "png-palette-trns": saved(picture("P"), "PNG", transparency=bytes(range(200))),
    "png-grey-trns": saved(picture("L"), "PNG", transparency=picture("L").getpixel((0, 0))),
    "png-rgb-trns": saved(picture("RGB"), "PNG", transparency=picture("RGB").getpixel((0, 0))),
    "png-grey-2-bit": png(samples(1, 2), 2),
    "png-interlaced": png(samples(3), interlaced=True),
    "png-interlaced-alpha": png(samples(4), interlaced=True),
    "png-gamma": png(samples(4), before=png_chunk(b"gAMA", struct.pack(">I", 100000))),
    "png-late-exif": png(samples(3), after=png_chunk(b"eXIf", exif(6, ">")[6:])),
    "png-animated": saved(picture("RGB"), "PNG", **frames("RGB")),
    **{f"jpeg-{m}": saved(picture(m), "JPEG") for m in ("L", "RGB", "CMYK")},
    **{f"jpeg-sampling-{s}": saved(picture("RGB"), "JPEG", subsampling=s) for s in (0, 1)},
    "jpeg-ycck": as_ycck(saved(picture("CMYK"), "JPEG")),
    "jpeg-kept-rgb": saved(picture("RGB"), "JPEG", keep_rgb=True),
    "jpeg-progressive": saved(picture("RGB"), "JPEG", progressive=True),
    "jpeg-restarts": saved(picture("RGB"), "JPEG", restart_marker_blocks=1),
    "jpeg-multi-picture": saved(picture("RGB"), "MPO", **frames("RGB")),
    **{f"webp-{m}": saved(picture(m), "WEBP") for m in ("RGB", "RGBA")},
    **{f"webp-lossless-{m}": saved(picture(m), "WEBP", lossless=True) for m in ("RGB", "RGBA")},
    "webp-animated": saved(picture("RGBA"), "WEBP", **frames("RGBA")),
    "webp-animated-inset": saved(
        picture("RGBA").crop((-6, -4, 60, 40)),
        "WEBP",
        save_all=True,
        append_images=[Image.new("RGBA", (66, 44), "red")],
    ),
    **{f"gif-{m}": saved(picture(m), "GIF", interlace=False) for m in ("1", "L", "P")},
    "gif-interlaced": saved(picture("P"), "GIF", interlace=True, comment=b"c" * 600),
    "gif-transparent": saved(picture("P"), "GIF", transparency=picture("P").getpixel((0, 0))),
    "gif-animated": saved(picture("P"), "GIF", loop=0, **frames("P")),
    **{f"tiff-{m}": saved(picture(m), "TIFF") for m in ("1", "L", "LA", "P", "RGB", "RGBA")},
    **{f"tiff-{c}": saved(picture("1"), "TIFF", compression=c) for c in ("group3", "group4")},
    **{
        f"tiff-{c}-{m}": saved(picture(m), "TIFF", compression=c)
        for c in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")
        for m in ("RGB", "CMYK")
    },
    "tiff-jpeg-ycbcr": saved(picture("YCbCr"), "TIFF", compression="jpeg"),
    "tiff-lzw-ycbcr": saved(picture("YCbCr"), "TIFF", compression="tiff_lzw"),
    "tiff-big": saved(picture("RGB"), "TIFF", big_tiff=True),
    "tiff-white-is-zero": tiff(tiff_page(samples(1, 1), WHITE_IS_ZERO, 1)),
    "tiff-4-bit": tiff(tiff_page(samples(1, 4), GREY, 4), order=">"),
    "tiff-tiled": tiff(tiff_page(samples(3), RGB, tile=16)),
    "tiff-tiled-1-bit": tiff(tiff_page(samples(1, 1), GREY, 1, tile=32)),
    "tiff-planar": tiff(tiff_page(samples(3), RGB, planar=True)),
    "tiff-spare-channel": tiff(tiff_page(samples(4), RGB, tags={338: [0]})),
    "tiff-unknown-tag": tiff(tiff_page(samples(3), RGB, tags={65001: [1]})),
}


@pytest.mark.parametrize("name", FILES)
def test_pixels_equal_pillow(decodes_to, name):
    decodes_to(FILES[name], seen_by_pillow(FILES[name]))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(decode_all, orientation, order):
    image = picture("RGB").resize((150, 131))
    files = [saved(image, kind, exif=exif(orientation, order)) for kind in ("JPEG", "PNG", "WEBP")]
    expected = [seen_by_pillow(data) for data in files]
    files.append(tiff(tiff_page(np.asarray(image), RGB, tags={274: [orientation]}), order=order))
    expected.append(expected[1])
    # YCbCr takes another route through libtiff.
    options = {"compression": "tiff_lzw", "tiffinfo": {274: orientation}}
    files.append(saved(image.convert("YCbCr"), "TIFF", **options))
    expected.append(seen_by_pillow(files[-1]))
    for result, pixels in zip(decode_all(files), expected, strict=True):
        assert pixels.shape[0] == (150 if orientation > 4 else 131)
        np.testing.assert_array_equal(result, pixels, strict=True)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_samples_are_scaled(decodes_to, channels):
    deep = samples(channels, 16)
    expected = on_white(Image.fromarray(np.rint(deep / 257).astype(np.uint8).squeeze()))
    decodes_to(png(deep, 16), expected)
    kind, tags = GREY if channels < 3 else RGB, {} if channels % 2 else {338: [2]}
    decodes_to(tiff(tiff_page(deep, kind, 16, tags=tags), order=">"), expected)
    decodes_to(tiff(tiff_page(deep, kind, 16, tile=16, planar=True, tags=tags)), expected)


def test_12_bit_samples_are_scaled(decodes_to):
    deep = samples(3, 12)
    decodes_to(tiff(tiff_page(deep, RGB, 12)), np.rint(deep * 255 / 4095).astype(np.uint8))


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_black_text_on_transparent_noise_stays_readable(decodes_to, kind):
    ink = samples(1, 1, seed=1) == 1
    pixels = np.where(ink, [0, 0, 0, 255], samples(4) * [1, 1, 1, 0]).astype(np.uint8)
    data = saved(Image.fromarray(pixels), kind, lossless=True, exact=True)
    decodes_to(data, np.where(ink, 0, [255] * 3).astype(np.uint8))


def test_premultiplied_alpha(decodes_to):
    image = picture("RGBA").convert("RGBa")
    pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(37, 53, 4)
    decodes_to(tiff(tiff_page(pixels, RGB, tags={338: [1]})), on_white(picture("RGBA")))


def test_a_gif_frame_lies_on_a_white_canvas(decodes_to):
    data = FILES["gif-P"]
    expected = np.pad(seen_by_pillow(data), ((0, 3), (0, 7), (0, 0)), constant_values=255)
    decodes_to(data[:6] + struct.pack("<2H", 60, 40) + data[10:], expected)
    decodes_to(data[:6] + struct.pack("<2H", 1, 1) + data[10:], seen_by_pillow(data))


@pytest.mark.parametrize(
    ("dpi", "size"),
    [
        ((204, 98), (53, 77)),
        ((204, 391), (102, 37)),
        ((204, 196), (53, 37)),
        ((300, 1), (53, 37)),
        ((0, 98), (53, 37)),
    ],
)
def test_a_fax_with_oblong_pixels_is_stretched(decodes_to, dpi, size):
    shown = picture("1").convert("RGB").resize(size, Image.Resampling.BICUBIC)
    for orientation, expected in (1, shown), (6, shown.transpose(Image.Transpose.ROTATE_270)):
        options = {"compression": "group3", "dpi": dpi, "tiffinfo": {274: orientation}}
        decodes_to(saved(picture("1"), "TIFF", **options), np.asarray(expected))


def test_a_tiff_may_have_thumbnails_but_only_one_page(decodes_to, refuses):
    page = tiff_page(samples(3), RGB)
    thumbnail = tiff_page(samples(3)[:4, :6], RGB, tags={254: [1]})
    for pages in ((page, thumbnail), (thumbnail, page), (thumbnail, page, thumbnail)):
        decodes_to(tiff(*pages), samples(3).astype(np.uint8))
    refuses(tiff(page, thumbnail, page), UNSUPPORTED, "2 pages")
    refuses(
        saved(picture("1"), "TIFF", compression="group4", **frames("1")), UNSUPPORTED, "3 pages"
    )
    refuses(tiff(page, page)[:-500], BAD_INPUT, "broken TIFF")
    refuses(tiff(thumbnail), UNSUPPORTED, "thumbnails")


def test_harmless_oddities_are_accepted(decodes_to):
    jpeg, plain = FILES["jpeg-RGB"], samples(3).astype(np.uint8)
    for data in (
        jpeg + b"trailer" + bytes(9),
        jpeg[:-2],
        jpeg.replace(b"\xff\xda", b"junk\xff\xda", 1),
        jpeg.replace(b"JFIF\0\1", b"JFIF\0\7"),
        saved(picture("RGB"), "JPEG", exif=exif(9, "<")),
        saved(picture("RGB"), "JPEG", exif=exif(6, "<")[:30]),
        saved(picture("RGB"), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\xff"),
    ):
        decodes_to(data, seen_by_pillow(jpeg))
    decodes_to(png(plain)[:-12], plain)
    decodes_to(png(plain, before=png_chunk(b"iCCP", b"x\0\0junk")), plain)
    decodes_to(png(plain, before=png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)), plain)
    decodes_to(tiff(tiff_page(plain, RGB, tags={274: [0]})), plain)


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_refused_unless_every_pixel_is_there(decode_all, name):
    data = FILES[name]
    lengths = [len(data) * tenths // 10 for tenths in range(1, 10)] + [len(data) - 5]
    whole, *results = decode_all([data] + [data[:length] for length in lengths])
    assert isinstance(results[0], tuple)
    for result in results:
        if isinstance(result, tuple):
            assert result[0] == BAD_INPUT, result
        elif name != "png-late-exif":
            np.testing.assert_array_equal(result, whole)


def test_an_unfinished_download_that_ends_in_zeros_is_refused(refuses):
    data = FILES["jpeg-RGB"]
    refuses(data[: len(data) * 2 // 3] + bytes(len(data) * 3), BAD_INPUT, "cut short")


def test_a_jpeg_with_endless_scans_is_refused(refuses):
    data = FILES["jpeg-progressive"]
    first_scan = data.index(b"\xff\xda")
    after = data.index(b"\xff\xc4", first_scan)
    # With no bits held back for later, the first scan may be repeated.
    scan = data[first_scan : first_scan + 13] + b"\0" + data[first_scan + 14 : after]
    refuses(data[:first_scan] + scan * 501 + b"\xff\xd9", TOO_LARGE, "500 scans")


def test_a_progressive_jpeg_cut_between_scans_is_refused(refuses):
    data = FILES["jpeg-progressive"]
    refuses(data[: data.rindex(b"\xff\xc4")], BAD_INPUT, "cut short")


@pytest.mark.parametrize(
    "name", ["png-RGB", "jpeg-RGB", "jpeg-restarts", "gif-P", "tiff-group4", "tiff-jpeg-RGB"]
)
def test_damage_in_the_pixel_data_is_refused(refuses, name):
    data = bytearray(FILES[name])
    middle = len(data) * 6 // 10
    data[middle : middle + 16] = b"\xff\xd9" + bytes(14)
    refuses(data, BAD_INPUT, "broken")


def test_random_damage_gives_pixels_or_a_message(decode_all):
    seeded, files = random.Random(0), []
    for data in list(FILES.values()) * 8:
        files.append(bytearray(data))
        for _ in range(3):
            reach = seeded.choice([200, len(data)])
            files[-1][seeded.randrange(-reach, reach) % len(data)] ^= 1 << seeded.randrange(8)
    errors = [result for result in decode_all(files) if isinstance(result, tuple)]
    assert 0 < len(errors) < len(files)
    assert all(status in (BAD_INPUT, UNSUPPORTED, TOO_LARGE) and m.strip() for status, m in errors)


def patched(name, marker, offset, replacement):
    data = FILES[name]
    at = data.index(marker) + offset
    return data[:at] + replacement + data[at + len(replacement) :]


def test_too_many_pixels_are_refused_with_the_size(refuses):
    width, height = 16000, 11251
    for data in (
        png(samples(3), claimed_size=(width, height)),
        patched("jpeg-progressive", b"\xff\xc2", 5, struct.pack(">2H", height, width)),
        patched("gif-P", b"GIF", 6, struct.pack("<2H", width, height)),
        patched("webp-RGB", b"\x9d\x01\x2a", 3, struct.pack("<2H", width, height)),
        tiff(tiff_page(samples(3), RGB, tags={256: [width], 257: [height], 278: [height]})),
    ):
        refuses(data, TOO_LARGE, "16000x11251, over the limit of 180 megapixels")
    refuses(png(samples(3), claimed_size=(2**31 - 1, 2**31 - 1)), TOO_LARGE, "2147483647x")
    refuses(png(samples(3), claimed_size=(1000001, 1)), TOO_LARGE, "1000000 pixels a side")


OTHER_CONTENT = [
    (b"", BAD_INPUT, "empty"),
    (b"BMW makes cars, and this is text.", BAD_INPUT, "not a PNG"),
    (b"%PDF-1.7\n", UNSUPPORTED, "PDF"),
    (saved(picture("RGB"), "BMP"), UNSUPPORTED, "BMP"),
    (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", UNSUPPORTED, "HEIC"),
    (b"\0\0\0\x18ftypavif\0\0\0\0mif1avif", UNSUPPORTED, "AVIF"),
    (b'\xef\xbb\xbf<?xml version="1.0"?>\n<svg></svg>', UNSUPPORTED, "SVG"),
    (b"<!doctype html><html><svg></svg></html>", UNSUPPORTED, "HTML"),
    (saved(picture("F"), "TIFF"), UNSUPPORTED, "floating-point"),
    (tiff(tiff_page(samples(3), RGB, tags={259: [34712]})), UNSUPPORTED, "compression 34712"),
    (patched("jpeg-RGB", b"\xff\xc0", 4, b"\x0c"), UNSUPPORTED, "precision 12"),
]


@pytest.mark.parametrize(("data", "status", "cause"), OTHER_CONTENT, ids=lambda v: str(v)[:12])
def test_other_content_is_named(refuses, data, status, cause):
    refuses(data, status, cause)
