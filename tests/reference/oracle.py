"""What transformers computes from a folder, in f32. The only module here that needs torch."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from reference.weights import Floats

# Untyped, so that mypy says the same whether or not it is installed.
transformers: Any = importlib.import_module("transformers")


class Oracle:
    def __init__(self, folder: Path) -> None:
        self.config = transformers.AutoConfig.from_pretrained(folder)
        self.has_vision = hasattr(self.config, "vision_config")
        if self.has_vision:
            loader = transformers.AutoModelForImageTextToText
            self.processor = transformers.AutoProcessor.from_pretrained(folder)
            # The default resizes with torchvision, whose pixels differ from Pillow's.
            pixels = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
            self.processor.image_processor = pixels
        else:
            loader = transformers.AutoModelForCausalLM
            # AutoTokenizer overrides parts of tokenizer.json for some families.
            self.processor = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        # The default for experts takes only round widths.
        self.model, report = loader.from_pretrained(
            folder, dtype=torch.float32, experts_implementation="eager", output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"{folder} lacks {sorted(report['missing_keys'])}")
        self.model.requires_grad_(False)
        self._check_logits_scaling()

    def _check_logits_scaling(self) -> None:
        """Some versions of LlavaNext leave out the Granite decoder's division."""
        inputs = {"input_ids": torch.tensor([[1]]), "use_cache": False}
        scaling = getattr(self.config.get_text_config(), "logits_scaling", 1)
        if scaling == 1:
            return
        unscaled = self.model.lm_head(self.model.model(**inputs).last_hidden_state)
        if not torch.allclose(self.model(**inputs).logits, unscaled / scaling, atol=1e-4):
            raise ValueError(f"transformers {transformers.__version__} ignores logits_scaling")

    def render_chat(self, text: str, image_count: int = 0) -> str:
        """A base model, which has no template, takes the text as it is."""
        if not self.processor.chat_template:
            return text
        parts = [{"type": "image"}] * image_count + [{"type": "text", "text": text}]
        messages = [{"role": "user", "content": parts if self.has_vision else text}]
        return str(
            self.processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        )

    def encode(self, text: str, images: Sequence[Path] = ()) -> Any:
        pictures = {"images": [Image.open(path).convert("RGB") for path in images]}
        return self.processor(
            text=text, add_special_tokens=False, return_tensors="pt", **(pictures if images else {})
        )

    def logits(self, inputs: Any) -> Floats:
        """[rows, vocabulary]"""
        logits: Floats = self.model(**inputs, use_cache=False).logits[0].numpy()
        return logits

    def _cache_is_sound(self) -> bool:
        """With it, transformers ignores time_step_limit in an answer, and needs some attention."""
        if self.config.model_type != "granitemoehybrid":
            return True
        unlimited = tuple(self.config.time_step_limit) == (0, float("inf"))
        return unlimited and "full_attention" in self.config.layer_types

    def greedy(self, inputs: Any, count: int) -> tuple[list[int], float]:
        """Decodes with the cache, past any end token, and never into the vocabulary's padding.

        Also returns the narrowest lead of a chosen token, in standard deviations of the logits.
        """
        tokens = len(getattr(self.processor, "tokenizer", self.processor))
        padding = list(range(tokens, self.config.get_text_config().vocab_size))
        self.model.generation_config = transformers.GenerationConfig(
            suppress_tokens=padding or None
        )
        answer = self.model.generate(
            **inputs,
            max_new_tokens=count,
            do_sample=False,
            use_cache=self._cache_is_sound(),
            output_logits=True,
            return_dict_in_generate=True,
        )
        logits = torch.cat(answer.logits)[:, :tokens]
        best, second = logits.topk(2).values.T
        return answer.sequences[0, -count:].tolist(), float((best - second).min() / logits.std())

    def vision_stages(self, image: Path) -> tuple[Floats, Floats]:
        """The projector's input [tiles, rows, features] and the packed rows [rows, width]."""
        body = self.model.model
        is_llava = self.config.model_type == "llava_next"
        projector = body.multi_modal_projector if is_llava else body.connector.modality_projection
        decoder = body.language_model if is_llava else body.text_model
        inputs = self.encode("<image>", [image])
        features, embeddings = [], []
        with (
            projector.register_forward_pre_hook(lambda _, args: features.append(args[0].clone())),
            decoder.register_forward_pre_hook(
                lambda _, args, named: embeddings.append(named["inputs_embeds"].clone()),
                with_kwargs=True,
            ),
        ):
            body(**inputs)
        rows = embeddings[0][inputs["input_ids"] == self.config.image_token_id]
        return features[0].numpy(), rows.numpy()
