"""Small PDF files, written by hand so that every number in them is known."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    content: str = ""
    width: float = 612
    height: float = 792
    extra: str = ""  # more entries of its dictionary


def text_page(text, **options):
    return Page(f"BT /F 48 Tf 20 40 Td ({text}) Tj ET", **options)


def pdf(*pages, info="", trailer=""):
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    dot = "/XObject << /Dot 4 0 R >>"
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>",
        f"<< {info} >>",
        "<< /Subtype /Image /Width 4 /Height 4 /ColorSpace /DeviceGray /BitsPerComponent 8"
        " /Length 16 >>\nstream\n0123456789abcdef\nendstream",
    ]
    for page in pages:
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {page.width} {page.height}] {page.extra}"
            f" /Resources << {font} {dot} >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(page.content)} >>\nstream\n{page.content}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    table += f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 3 0 R {trailer} >>\n"
    return f"{body}{table}startxref\n{len(body)}\n%%EOF\n".encode("latin-1")
