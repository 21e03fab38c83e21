"""Greedy search over the files of generators.py, for the peers that cannot run `generate()` as one graph."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class Graph(NamedTuple):
    """One of Optimum's files, loaded by some engine."""

    input_shapes: dict[str, Any]
    run: Callable[[Arrays], Arrays]


def greedy_search(folder: Path, graphs: dict[str, Graph]) -> Callable[[Arrays], np.ndarray]:
    """Returns a call that generates as many tokens as TensorFlow's answer has."""
    config = json.loads((folder / "optimum/generation_config.json").read_text())
    want = np.load(folder / "want.npz")["y"].astype(np.int64)
    has_encoder = "encoder_model" in graphs

    def run(name: str, values: Arrays) -> Arrays:
        graph = graphs.get(name) or graphs["model"]
        results = graph.run({slot: values[slot] for slot in graph.input_shapes})
        return {slot.replace("present", "past_key_values"): a for slot, a in results.items()}

    def generate(inputs: Arrays) -> np.ndarray:
        given = {name: a.astype(np.int64) if a.dtype.kind == "i" else a for name, a in inputs.items()}
        if has_encoder:
            state = {"encoder_hidden_states": run("encoder_model", given)["last_hidden_state"]}
            state |= {f"encoder_{name}": a for name, a in given.items()}
            # Whisper's first four tokens are forced, and so go through the decoder together.
            tokens = want[:, : 4 if "input_features" in given else 1]
        else:
            caches = {slot: shape for slot, shape in graphs["model"].input_shapes.items() if slot.startswith("past")}
            state = {slot: np.zeros((1, shape[1], 0, shape[3]), np.float32) for slot, shape in caches.items()}
            tokens = given["input_ids"]
        seen = 0
        while tokens.shape[1] < want.shape[1]:
            positions = np.arange(seen, tokens.shape[1])
            state |= {"input_ids": tokens[:, seen:], "attention_mask": np.ones_like(tokens)}
            state |= {"position_ids": positions[None], "cache_position": positions}
            state |= run("decoder_with_past_model" if seen else "decoder_model", state)
            logits, seen = state["logits"][:, -1], tokens.shape[1]
            logits[:, config.get("suppress_tokens", [])] = -np.inf
            if has_encoder and seen < want.shape[1] - 1:
                logits[:, config["eos_token_id"]] = -np.inf
            tokens = np.append(tokens, logits.argmax(-1)[:, None], 1)
        return tokens

    return generate
