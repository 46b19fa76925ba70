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


def is_image(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Bytes) or hasattr(value, "getexif")


def _as_png(image: _Pillow) -> bytes:
    """The library then treats transparency and depth as it does in a file."""
    from PIL import ImageOps

    upright = image.copy()
    ImageOps.exif_transpose(upright, in_place=True)
    if upright.mode not in _PNG_MODES:
        upright = upright.convert("RGBA")
    file = io.BytesIO()
    upright.save(file, "PNG", compress_level=0, icc_profile=None)
    return file.getvalue()


def _open(image: Image, pages: CData) -> CData:
    if not is_image(image):
        raise TypeError(f"an image is a path, bytes or a PIL image, not {type(image).__name__}")
    if isinstance(image, str | os.PathLike):
        return call(lib.felsic_document_open, c_path(image), pages)
    data = ffi.from_buffer(image if isinstance(image, Bytes) else _as_png(image))
    return call(lib.felsic_document_decode, data, len(data), b"the image", pages)


def render(image: Image, pages: str | None, model: CData) -> list[CData]:
    """One for each chosen page of a PDF or TIFF."""
    document = owned(_open(image, c_text(pages)), lib.felsic_document_free)
    count = ffi.new("int *")
    lib.felsic_document_pages(document, count)
    rendered = ffi.new("felsic_image *[]", count[0])
    call(lib.felsic_document_render_all, document, model, rendered)
    return [owned(page, lib.felsic_image_free) for page in rendered]
