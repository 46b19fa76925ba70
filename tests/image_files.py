"""Writes image files, including kinds that Pillow reads but cannot write."""

import io
import struct
import zlib

import numpy as np

ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
ADAM7 += [(0, 1, 1, 2)]


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation, order):
    """An EXIF block in which another tag comes first."""
    start = b"II*\0" if order == "<" else b"MM\0*"
    entries = struct.pack(order + "HHIHH", 256, 3, 1, 7, 0)
    entries += struct.pack(order + "HHIHH", 274, 3, 1, orientation, 0)
    return b"Exif\0\0" + start + struct.pack(order + "IH", 8, 2) + entries + bytes(4)


def pack_rows(samples, bits, order=">"):
    """[height, width, channels] to a list of rows, each padded to a whole byte."""
    rows = samples.reshape(len(samples), -1)
    if bits == 16:
        return [row.astype(order + "u2").tobytes() for row in rows]
    return [np.packbits(row[:, None] >> np.arange(bits)[::-1] & 1).tobytes() for row in rows]


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(samples, bits=8, interlaced=False, before=b"", after=b"", claimed_size=None):
    height, width, channels = samples.shape
    colour = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(
        ">2I5B", *(claimed_size or (width, height)), bits, colour, 0, 0, interlaced
    )
    passes = [samples[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [samples]
    data = b"".join(b"\0" + row for part in passes for row in pack_rows(part, bits))
    chunks = [png_chunk(b"IHDR", header), before, png_chunk(b"IDAT", zlib.compress(data)), after]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + png_chunk(b"IEND", b"")


def tiff_blocks(samples, tile, planar):
    height, width, channels = samples.shape
    for plane in np.split(samples, channels, axis=2) if planar else [samples]:
        if tile:
            padded = np.pad(plane, ((0, tile), (0, tile), (0, 0)))
            for y in range(0, height, tile):
                yield from (padded[y : y + tile, x : x + tile] for x in range(0, width, tile))
        else:
            yield from (plane[y : y + 5] for y in range(0, height, 5))


def tiff_page(samples, photometric, bits=8, tile=0, planar=False, tags=None):
    height, width, channels = samples.shape
    fields = {256: [width], 257: [height], 258: [bits] * channels, 259: [1], 262: [photometric]}
    fields |= {277: [channels], 284: [2 if planar else 1]}
    fields |= {322: [tile], 323: [tile]} if tile else {278: [5]}
    return fields | (tags or {}), list(tiff_blocks(samples, tile, planar)), bits


def tiff(*pages, order="<"):
    """Every field is written as 32-bit numbers, which readers take for any integer."""
    file = bytearray((b"II*\0" if order == "<" else b"MM\0*") + bytes(4))
    link = 4

    def append(data):
        file.extend(bytes(len(file) % 2) + data)
        return len(file) - len(data)

    for fields, blocks, bits in pages:
        blocks = [b"".join(pack_rows(block, bits, order)) for block in blocks]
        offsets, counts = (324, 325) if 322 in fields else (273, 279)
        fields = {offsets: [append(b) for b in blocks], counts: [len(b) for b in blocks]} | fields
        directory = struct.pack(order + "H", len(fields))
        for tag, values in sorted(fields.items()):
            packed = struct.pack(f"{order}{len(values)}I", *values)
            value = values[0] if len(values) == 1 else append(packed)
            directory += struct.pack(order + "HHII", tag, 4, len(values), value)
        struct.pack_into(order + "I", file, link, append(directory + bytes(4)))
        link = len(file) - 4
    return bytes(file)
