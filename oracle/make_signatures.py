"""Records TensorFlow's signatures of the ops named on standard input, as an OpList.

usage: make_signatures.py OUT.pb < NAMES
"""

import sys
from pathlib import Path

from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.framework import op_def_registry


def main(out: Path) -> None:
    found = (op_def_registry.get(name) for name in sorted(sys.stdin.read().split()))
    ops = OpList(op=[op for op in found if op is not None])
    for op in ops.op:
        for documented in (op, *op.input_arg, *op.output_arg, *op.attr):
            documented.ClearField("description")
        op.ClearField("summary")
    out.write_bytes(ops.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
