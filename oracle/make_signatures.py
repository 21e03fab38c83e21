"""Records the signatures of all of TensorFlow's ops, as an OpList.

usage: make_signatures.py OUT.pb
"""

import sys
from pathlib import Path

from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session


def main(out: Path) -> None:
    ops = OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for op in ops.op:
        for documented in (op, *op.input_arg, *op.output_arg, *op.attr):
            documented.ClearField("description")
        op.ClearField("summary")
    out.write_bytes(ops.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
