"""Writes the function libraries for import and export round trips.

usage: make_functions.py OUT_DIR
"""

from __future__ import annotations

from flow.base import F32, I32, Program, attr, const, func, function, node  # first: it sets the environment that TensorFlow reads

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf
from flow import control, functions
from google.protobuf import text_format
from recording import reseed
from tensorflow.core.framework.function_pb2 import FunctionDef, FunctionDefLibrary

ANNOTATED = """
signature {
  name: "Accumulate" description: "Adds a step to a total.\\nNon-ASCII text: é." is_stateful: true
  input_arg {
    name: "total" description: "Updated in place." type: DT_RESOURCE
    handle_data { dtype: DT_FLOAT shape { dim { size: -1 } dim { size: 3 } } }
  }
  input_arg { name: "alias" type: DT_RESOURCE handle_data { dtype: DT_FLOAT shape { unknown_rank: true } } }
  input_arg { name: "step" type: DT_FLOAT experimental_full_type { type_id: TFT_TENSOR args { type_id: TFT_FLOAT } } }
  output_arg { name: "after" description: "The new total." type: DT_FLOAT }
  output_arg {
    name: "history" type: DT_VARIANT handle_data { dtype: DT_FLOAT shape { dim { size: 3 } } }
    experimental_full_type { type_id: TFT_ARRAY args { type_id: TFT_TENSOR args { type_id: TFT_FLOAT } } }
  }
  control_output: ["updated", "checked"]
}
node_def {
  name: "read" op: "ReadVariableOp" input: ["alias", "^add"] device: "/job:localhost/replica:0/task:0/device:CPU:0"
  attr { key: "dtype" value { type: DT_FLOAT } }
  experimental_debug_info { original_node_names: ["layer/read", "read_1"] original_func_names: ["Outer", "Inner"] }
}
node_def { name: "add" op: "AssignAddVariableOp" input: ["total", "step"] device: "/device:CPU:0"
  attr { key: "dtype" value { type: DT_FLOAT } } }
node_def {
  name: "row" op: "Const" input: "^step" attr { key: "dtype" value { type: DT_INT32 } }
  attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 3 } } }
}
node_def {
  name: "list" op: "TensorListFromTensor" input: ["read:value:0", "row:output:0"]
  attr { key: "element_dtype" value { type: DT_FLOAT } } attr { key: "shape_type" value { type: DT_INT32 } }
  experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_ARRAY args { type_id: TFT_TENSOR args { type_id: TFT_FLOAT } } } }
}
node_def { name: "done" op: "NoOp" input: ["^list", "^alias"] }
ret { key: "after" value: "read:value:0" }
ret { key: "history" value: "list:output_handle:0" }
control_ret { key: "updated" value: "add" }
control_ret { key: "checked" value: "done" }
attr { key: "_noinline" value { b: true } }
attr { key: "_construction_context" value { s: "kEagerRuntime" } }
arg_attr { key: 0 value { attr { key: "_user_specified_name" value { s: "running total" } } } }
arg_attr { key: 2 value { attr { key: "_output_shapes" value { list { shape { dim { size: -1 } dim { size: 3 } } } } } } }
resource_arg_unique_id { key: 0 value: 0 }
resource_arg_unique_id { key: 1 value: 0 }
"""


def annotated() -> FunctionDefLibrary:
    bump = function(
        "Bump ref:T step:T -> same:T",
        [node("add AssignAdd ref step", T="$T")],
        [
            'name: "T" type: "type" description: "A number type." default_value { type: DT_FLOAT }'
            " allowed_values { list { type: [DT_FLOAT, DT_INT32] } }",
            'name: "mode" type: "string" default_value { s: "fast" } allowed_values { list { s: ["fast", "exact"] } }',
            'name: "zero" type: "int" default_value { i: 0 } has_minimum: true',
            'name: "offset" type: "int" has_minimum: true minimum: -4',
            'name: "axes" type: "list(int)" default_value { list {} }',
        ],
        same="add:output_ref:0",
    )
    bump.signature.input_arg[0].is_ref = bump.signature.output_arg[0].is_ref = True
    text_format.Parse('type_id: TFT_TENSOR args { type_id: TFT_VAR s: "T" }', bump.signature.input_arg[1].experimental_full_type)
    return FunctionDefLibrary(function=[text_format.Parse(ANNOTATED, FunctionDef()), bump])


def attr_values() -> FunctionDefLibrary:
    """Every kind of AttrValue, alone and in a list, on a node and on the function."""
    kinds = {
        "s": "text",
        "i": -(2**40),
        "f": 0.1,
        "b": False,
        "type": tf.bfloat16,
        "shape": tf.TensorShape([None, 0, 3]),
        "tensor": np.arange(6, dtype=np.int64).reshape(2, 3),
        "func": func("Empty", T=F32, inner=func("Empty", n=[1, 2])),
    }
    values = {f"_{k}": v for k, v in kinds.items()} | {f"_{k}_list": [v, v] for k, v in kinds.items()}
    values |= {
        "_empty_list": [],
        "_empty_string": "",
        "_zero": 0,
        "_infinity": -np.inf,
        "_scalar": tf.TensorShape([]),
        "_unknown_rank": tf.TensorShape(None),
        "_bytes": tf.compat.v1.AttrValue(s=b'\0\xff"\\\n'),
    }
    tensors = [
        const("half", np.float16([1.5, -0.0])),
        const("strings", ["a", ""]),
        const("flag", True),
        const("double", np.float64(1 / 3)),
        const("nothing", np.zeros((0, 2), np.int32)),
        node("filled Const", dtype=I32, value=tf.compat.v1.AttrValue(tensor=tf.make_tensor_proto(7, shape=[2, 3]))),
    ]
    holder = function("Holder ->", [node("marked NoOp", **values), *tensors])
    for key, value in values.items():
        holder.attr[key].CopyFrom(attr(value))
    return FunctionDefLibrary(function=[holder, function("Empty ->", [])])


def used_by(programs: Iterable[Program]) -> FunctionDefLibrary:
    return FunctionDefLibrary(function={f.signature.name: f for p in programs for f in p.graph.library.function}.values())


def main(out: Path) -> None:
    reseed("libraries")
    generic = (functions.generic_types, functions.generic_lists, functions.generic_defaults)
    libraries = {
        "annotated": annotated(),
        "attr_values": attr_values(),
        "recursive": used_by(functions.recursion()),
        "generic": used_by(p for suite in generic for p in suite()),
        "traced": used_by([*control.while_resources(), *control.case_nested(), *control.recurrent()]),
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, library in libraries.items():
        (out / f"{name}.pb").write_bytes(library.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
