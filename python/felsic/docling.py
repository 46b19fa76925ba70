"""Docling's chart stage, computed by felsic in this process.

pipeline = with_charts(StandardPdfPipeline, felsic.Model(CHART_MODEL))
DocumentConverter(format_options={InputFormat.PDF: PdfFormatOption(pipeline_cls=pipeline)})
"""

from typing import Any

from docling.datamodel.accelerator_options import AcceleratorOptions
from docling.datamodel.chart_extraction_options import ChartExtractionVlmEngineOptions
from docling.models.inference_engines.vlm import BaseVlmEngine, VlmEngineInput, VlmEngineOutput
from docling.models.stages.chart_extraction.granite_vision import ChartExtractionVlmEngineModel

from . import Model, UnsupportedError

CHART_MODEL = "ibm-granite/granite-vision-3.3-2b-chart2csv-preview"


class _Engine(BaseVlmEngine):  # type: ignore[misc]
    def __init__(self, model: Model, options: ChartExtractionVlmEngineOptions) -> None:
        super().__init__(options.engine_options)
        self._model = model

    def initialize(self) -> None:
        self._initialized = True

    def predict_batch(self, input_batch: list[VlmEngineInput]) -> list[VlmEngineOutput]:
        streams = [
            self._model.stream(
                each.prompt,
                images=each.image,
                temperature=each.temperature,
                max_tokens=each.max_new_tokens,
                stop=each.stop_strings,
            )
            for each in input_batch
        ]
        try:
            answers = [stream.answer() for stream in streams]
        finally:
            for stream in streams:
                stream.close()
        return [VlmEngineOutput(text=each.text, stop_reason=each.finish_reason) for each in answers]


def chart_stage(
    model: Model, options: ChartExtractionVlmEngineOptions | None = None
) -> ChartExtractionVlmEngineModel:
    """Docling's own stage, with its prompts and parsing. `options` default to CHART_MODEL's."""
    if not model.info.has_vision:
        raise UnsupportedError(f"{model.folder} is a text model: it cannot read charts")
    options = options or ChartExtractionVlmEngineOptions.from_preset("granite_vision_v3_3")
    # Enabled from the start, it would load the model into torch.
    stage = ChartExtractionVlmEngineModel(
        enabled=False,
        artifacts_path=None,
        options=options,
        accelerator_options=AcceleratorOptions(),
    )
    stage.enabled, stage.engine = True, _Engine(model, options)
    return stage


def with_charts(
    pipeline: type[Any],
    model: Model,
    options: ChartExtractionVlmEngineOptions | None = None,
    *,
    classify: bool = True,
) -> type[Any]:
    """A pipeline class that ends with `chart_stage`. The stage reads only pictures that are known
    to be charts, so `classify` turns on Docling's classifier."""
    stage = chart_stage(model, options)

    class WithCharts(pipeline):  # type: ignore[misc]
        def __init__(self, pipeline_options: Any) -> None:
            classifies = classify or pipeline_options.do_picture_classification
            changes = {"do_chart_extraction": False, "do_picture_classification": classifies}
            super().__init__(pipeline_options.model_copy(update=changes))
            self.enrichment_pipe.append(stage)

    return WithCharts
