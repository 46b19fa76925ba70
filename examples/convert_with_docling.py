"""convert_with_docling.py FILE.pdf [URL]: prints a PDF as Markdown, by Docling through felsic.

First start `felsic serve ibm-granite/granite-docling-258M`.
"""

import sys

from docling.datamodel.base_models import InputFormat
from docling.datamodel.pipeline_options import VlmConvertOptions, VlmPipelineOptions
from docling.datamodel.vlm_engine_options import ApiVlmEngineOptions
from docling.document_converter import DocumentConverter, PdfFormatOption
from docling.pipeline.vlm_pipeline import VlmPipeline

url = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8000/v1/chat/completions"
# For Granite Vision, the preset is "granite_vision".
model = VlmConvertOptions.from_preset("granite_docling", ApiVlmEngineOptions(url=url))
options = VlmPipelineOptions(vlm_options=model, enable_remote_services=True)
pdf = PdfFormatOption(pipeline_cls=VlmPipeline, pipeline_options=options)
converter = DocumentConverter(format_options={InputFormat.PDF: pdf})
print(converter.convert(sys.argv[1]).document.export_to_markdown())
