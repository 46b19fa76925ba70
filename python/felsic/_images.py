"""From paths, bytes and PIL images to the library's images."""

import io
import os
from typing import TYPE_CHECKING, Protocol

from ._library import CData, Path, c_path, c_text, call, ffi, lib, owned

if TYPE_CHECKING:
    import PIL.Image


class _Pillow(Protocol):
    """Stands for PIL.Image.Image, since Pillow need not be installed."""

    def copy(self) -> "PIL.Image.Image": ...
    def getexif(self) -> object: ...


Bytes = bytes | bytearray | memoryview
Image = Path | Bytes | _Pillow
_PNG_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"}
_PLAIN_MODES = {"1", "L", "RGB"}


def is_image(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Bytes) or hasattr(value, "getexif")


def _render_pillow(image: _Pillow, pages: str | None, model: CData) -> list[CData]:
    from PIL import ImageOps

    upright = image.copy()
    ImageOps.exif_transpose(upright, in_place=True)
    if upright.mode in _PLAIN_MODES and "transparency" not in upright.info:
        pixels = (upright if upright.mode == "RGB" else upright.convert("RGB")).tobytes()
        made = call(lib.felsic_image_from_pixels, ffi.from_buffer(pixels), *upright.size)
        return [owned(made, lib.felsic_image_free)]
    # The library then treats transparency and depth as it does in a file.
    if upright.mode not in _PNG_MODES:
        upright = upright.convert("RGBA")
    file = io.BytesIO()
    upright.save(file, "PNG", compress_level=0, icc_profile=None)
    return render(file.getvalue(), pages, model)


def render(image: Image, pages: str | None, model: CData) -> list[CData]:
    """One for each chosen page of a PDF or TIFF."""
    if not is_image(image):
        raise TypeError(f"an image is a path, bytes or a PIL image, not {type(image).__name__}")
    if isinstance(image, str | os.PathLike):
        opened = call(lib.felsic_document_open, c_path(image), c_text(pages))
    elif isinstance(image, Bytes):
        data = ffi.from_buffer(image)
        opened = call(lib.felsic_document_decode, data, len(data), b"the image", c_text(pages))
    else:
        return _render_pillow(image, pages, model)
    document = owned(opened, lib.felsic_document_free)
    count = ffi.new("int *")
    lib.felsic_document_pages(document, count)
    rendered = ffi.new("felsic_image *[]", count[0])
    call(lib.felsic_document_render_all, document, model, rendered)
    return [owned(page, lib.felsic_image_free) for page in rendered]
