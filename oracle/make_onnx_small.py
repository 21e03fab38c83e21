#!/usr/bin/env python3
"""Records the suite of small ONNX models, with ONNX Runtime's answers.

usage: make_onnx_small.py SUITE.zip
"""

import sys
from pathlib import Path

from onnx_cases import small

if __name__ == "__main__":
    small.write(Path(sys.argv[1]))
