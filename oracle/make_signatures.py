"""Records the signatures of all of TensorFlow's ops, as an OpList.

usage: make_signatures.py OUT.pb
"""

import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.framework import op_def_registry

# The graph's own ops, which Python has no function for.
INTERNAL = ["_Arg", "_Retval", "_SwitchN"]


def main(out: Path) -> None:
    found = (op_def_registry.get(name) for name in sorted([*dir(tf.raw_ops), *INTERNAL]))
    ops = OpList(op=[op for op in found if op is not None])
    for op in ops.op:
        for documented in (op, *op.input_arg, *op.output_arg, *op.attr):
            documented.ClearField("description")
        op.ClearField("summary")
    out.write_bytes(ops.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
