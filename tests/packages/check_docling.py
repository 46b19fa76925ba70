"""`make test-docling`: Docling itself, with the real granite-docling-258M behind it."""

import subprocess
import sys

import felsic
import pytest
from conftest import ROOT
from docling.datamodel.base_models import InputFormat
from docling.datamodel.chart_extraction_options import ChartExtractionVlmEngineOptions
from docling.datamodel.pipeline_options import (
    PictureDescriptionApiOptions,
    VlmConvertOptions,
    VlmPipelineOptions,
)
from docling.datamodel.vlm_engine_options import ApiVlmEngineOptions
from docling.document_converter import DocumentConverter, PdfFormatOption
from docling.pipeline.vlm_pipeline import VlmPipeline
from docling_core.types.doc import (
    PictureClassificationMetaField,
    PictureClassificationPrediction,
    PictureMeta,
)
from felsic.docling import with_charts
from pages import RAINFALL, draw_chart
from PIL import Image
from serving import Server

# Before the tests' own caches replace the user's.
FOLDER = felsic.pull("ibm-granite/granite-docling-258M", update=False)


@pytest.fixture
def url(build, precision):
    with Server(build, FOLDER, "--precision", precision) as server:
        yield f"{server.url}/v1/chat/completions"


@pytest.mark.parametrize("precision", ["q8"])
def test_the_example_converts_a_pdf(url, tmp_path):
    Image.open(ROOT / "examples/page.png").save(tmp_path / "page.pdf", resolution=144, quality=95)
    example = ROOT / "examples/convert_with_docling.py"
    printed = subprocess.check_output(
        [sys.executable, example, tmp_path / "page.pdf", url], text=True
    )
    (row,) = [line for line in printed.splitlines() if "Platform trolley" in line]
    assert [cell.strip() for cell in row.split("|")[2:-1]] == ["3", "$96.75", "$290.25"]


class KnowsBarCharts(VlmPipeline):
    """Stands in for Docling's picture classifier, which needs torch and a model of its own."""

    def _enrich_page_document(self, conversion, page, document):
        label = PictureClassificationPrediction(class_name="bar_chart")
        for picture in document.pictures:
            picture.meta = PictureMeta(
                classification=PictureClassificationMetaField(predictions=[label])
            )
        super()._enrich_page_document(conversion, page, document)


# On Docling's crop the model's first token is nearly a tie, 53% to 46%, which rounding can turn.
@pytest.mark.parametrize("precision", ["f32"])
def test_a_chart_is_described_by_the_server_and_read_by_the_plug_in(url, precision, tmp_path):
    page = Image.new("RGB", (1224, 1584), "white")
    page.paste(draw_chart(), (112, 200))
    page.save(tmp_path / "chart.pdf", resolution=144, quality=95)
    options = VlmPipelineOptions(
        vlm_options=VlmConvertOptions.from_preset("granite_docling", ApiVlmEngineOptions(url=url)),
        do_picture_description=True,
        picture_description_options=PictureDescriptionApiOptions(url=url),
        enable_remote_services=True,
    )
    charts = ChartExtractionVlmEngineOptions.from_preset("granite_vision_v3_3")
    charts.model_spec.prompt = "Convert chart to table."  # this model's own
    charts.model_spec.max_new_tokens = 200
    model = felsic.Model(FOLDER, precision=precision)
    pipeline = with_charts(KnowsBarCharts, model, charts, classify=False)
    pdf = PdfFormatOption(pipeline_cls=pipeline, pipeline_options=options)
    converter = DocumentConverter(format_options={InputFormat.PDF: pdf})
    (picture,) = converter.convert(tmp_path / "chart.pdf").document.pictures
    assert "chart" in picture.meta.description.text
    cells = " ".join(cell.text for cell in picture.meta.tabular_chart.chart_data.table_cells)
    assert all(month in cells and str(rain) in cells for month, rain in RAINFALL.items())
