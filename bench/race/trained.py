"""Builds workloads from trained models on Hugging Face, with Transformers' TensorFlow classes.

usage: trained.py OUT_DIR [--saved-only] [NAME...]
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import transformers as hf
from workload import Workload, main

NEW_TOKENS = 24
TEXT = (
    "The harbour was quiet before dawn, and the first boats left while the lamps along the pier were still burning. "
    "By noon the market had filled with cooks who argued about the price of sardines and the coming weather. "
) * 4


def tokens(name: str, length: int) -> dict[str, np.ndarray]:
    encoded = hf.AutoTokenizer.from_pretrained(name)(TEXT, truncation=True, max_length=length, return_tensors="np")
    return {key: encoded[key].astype(np.int32) for key in ("input_ids", "attention_mask")}


def waves(*shape: int) -> np.ndarray:
    """A smooth signal between -1 and 1, in place of a picture or a spectrogram."""
    axes = np.indices(shape, dtype=np.float32)
    return np.sin(axes[-1] / 17 + np.cos(axes[-2] / 11) + axes[-3], dtype=np.float32)


def called(model: Any, inputs: dict[str, np.ndarray], output: str, open_axes: int) -> Workload:
    return Workload(lambda *values: model(dict(zip(inputs, values)))[output], inputs, open_axes)


def generating(model: Any, inputs: dict[str, np.ndarray], **options: Any) -> Workload:
    def generate(*values: Any) -> Any:
        return model.generate(**dict(zip(inputs, values)), max_new_tokens=NEW_TOKENS, **options)

    return Workload(generate, inputs, 0)


def embedder(length: int) -> Workload:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return called(hf.TFAutoModel.from_pretrained(name), tokens(name, length), "last_hidden_state", 2)


def distilbert() -> Workload:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return called(hf.TFAutoModelForSequenceClassification.from_pretrained(name), tokens(name, 64), "logits", 2)


def classifier(name: str) -> Workload:
    return called(
        hf.TFAutoModelForImageClassification.from_pretrained(name), {"pixel_values": waves(1, 3, 224, 224)}, "logits", 1
    )


def distilgpt2() -> Workload:
    name = "distilbert/distilgpt2"
    return generating(hf.TFAutoModelForCausalLM.from_pretrained(name), tokens(name, 16), pad_token_id=50256)


def t5() -> Workload:
    name = "google-t5/t5-small"
    return generating(hf.TFAutoModelForSeq2SeqLM.from_pretrained(name), tokens(name, 32), min_length=NEW_TOKENS)


def whisper() -> Workload:
    model = hf.TFWhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return generating(model, {"input_features": waves(1, 80, 3000)}, min_length=NEW_TOKENS)


def untuned(architecture: str, **config: Any) -> Workload:
    """A shallow encoder or decoder with random weights, to see which of its parts fuse."""
    model = hf.TFAutoModel.from_config(hf.AutoConfig.for_model(architecture, vocab_size=1000, **config))
    inputs = {"input_ids": np.random.randint(5, 1000, (2, 24), dtype=np.int32), "attention_mask": np.ones((2, 24), np.int32)}
    inputs["attention_mask"][1, 20:] = 0
    model(inputs)
    return called(model, inputs, "last_hidden_state", 2)


SMALL = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
WORKLOADS: dict[str, Callable[[], Workload]] = {
    "minilm_16": lambda: embedder(16),
    "minilm_128": lambda: embedder(128),
    "distilbert": distilbert,
    "vit_base": lambda: classifier("google/vit-base-patch16-224"),
    "distilgpt2": distilgpt2,
    "t5_small": t5,
    "whisper_tiny": whisper,
    "resnet50_trained": lambda: classifier("microsoft/resnet-50"),
    "roberta": lambda: untuned("roberta", intermediate_size=256, **SMALL),
    "albert": lambda: untuned("albert", intermediate_size=256, **SMALL),
    "mpnet": lambda: untuned("mpnet", intermediate_size=256, **(SMALL | {"hidden_size": 96})),
    "roformer": lambda: untuned("roformer", intermediate_size=256, embedding_size=128, **SMALL),
    "opt": lambda: untuned("opt", ffn_dim=256, word_embed_proj_dim=128, **SMALL),
    "gptj": lambda: untuned("gptj", rotary_dim=16, **SMALL),
}

if __name__ == "__main__":
    main(WORKLOADS)
