"""Exports the generating workloads as ONNX Runtime's users do: from PyTorch with Optimum, with a cache.

usage: generators.py TRAINED_DIR

tf2onnx cannot convert `generate()`, so engines.py drives these files token by token.
"""

from __future__ import annotations

import sys
from pathlib import Path

from optimum.exporters.onnx import main_export

GENERATORS = {
    "distilgpt2": ("distilbert/distilgpt2", "text-generation-with-past"),
    "t5_small": ("google-t5/t5-small", "text2text-generation-with-past"),
    "whisper_tiny": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
}

if __name__ == "__main__":
    for workload, (model, task) in GENERATORS.items():
        folder = Path(sys.argv[1], workload, "optimum")
        if not folder.exists():
            main_export(model, folder.with_suffix(".part"), task=task, do_validation=False, no_post_process=True)
            folder.with_suffix(".part").rename(folder)
