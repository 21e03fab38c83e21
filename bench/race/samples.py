"""Inputs for calibrating a workload, and others for checking it: real text and photographs for the trained models."""

from __future__ import annotations

from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

Arrays = dict[str, np.ndarray]
PARTS = ("calibration", "evaluation")
COUNT = 8
# The photographs that come with scikit-image. None is in both parts.
PHOTOGRAPHS = {
    "calibration": ["astronaut.png", "coffee.png", "motorcycle_left.png", "hubble_deep_field.jpg", "coins.png", "grass.png"],
    "evaluation": ["chelsea.png", "rocket.jpg", "camera.png", "clock_motion.png"],
}
TOKENIZERS = {
    "minilm_128": "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert": "sentence-transformers/all-MiniLM-L6-v2",  # Both have the vocabulary of uncased BERT.
    "distilgpt2": "distilbert/distilgpt2",
}
# The mean and the deviation that a model takes out of each channel.
NORMALISATIONS = {
    "vit_base": ([0.5] * 3, [0.5] * 3),
    "resnet50_trained": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
}


def passages(name: str, part: str, like: Arrays) -> list[Arrays]:
    """The openings of the longest chapters of Python's reference manual."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZERS[name], "tokenizer.json"))
    chapters = sorted({" ".join(text.replace("*", "").split()) for text in topics.values()}, key=len, reverse=True)
    length = like["input_ids"].shape[1]
    samples = []
    for chapter in chapters[PARTS.index(part) :: 2][:COUNT]:
        ids = list(tokenizer.encode(chapter[:2000]).ids)
        ids = ids[:length] if name == "distilgpt2" else ids[: length - 1] + [tokenizer.token_to_id("[SEP]")]
        samples.append({"input_ids": np.array([ids], np.int32), "attention_mask": np.ones((1, length), np.int32)})
    return samples


def photographs(name: str, part: str) -> list[Arrays]:
    import skimage
    from PIL import Image, ImageOps

    mean, deviation = np.array(NORMALISATIONS[name], np.float32)
    samples = []
    for i in range(COUNT):
        turn, which = divmod(i, len(PHOTOGRAPHS[part]))
        picture = Image.open(Path(skimage.__file__).parent / "data" / PHOTOGRAPHS[part][which]).convert("RGB")
        if turn:
            picture = ImageOps.mirror(ImageOps.crop(picture, min(picture.size) // 8))
        pixels = np.asarray(ImageOps.fit(picture, (224, 224)), np.float32) / 255
        samples.append({"pixel_values": np.ascontiguousarray(((pixels - mean) / deviation).transpose(2, 0, 1)[None])})
    return samples


def samples(folder: Path, part: str) -> list[Arrays]:
    """A model with random weights gets its own inputs, shuffled."""
    like = dict(np.load(folder / "inputs.npz"))
    if folder.name in TOKENIZERS:
        return passages(folder.name, part, like)
    if folder.name in NORMALISATIONS:
        return photographs(folder.name, part)
    random = np.random.default_rng(PARTS.index(part))
    return [{key: random.permutation(a.ravel()).reshape(a.shape) for key, a in like.items()} for _ in range(COUNT)]
