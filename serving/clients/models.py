"""Exports the models that the clients call.

affine   versions 1 and 2 of y = version * x + 1, for float32[?,3], with the labels "old" and "new"
onnx     version 2 of that, in ONNX
mixed    a tensor of each of several dtypes in, and out again
scorer   signatures that classify and regress examples with the feature x, and a warm-up file
"""

from pathlib import Path

import onnx
import tensorflow as tf
from onnx import helper
from tensorflow_serving.apis import prediction_log_pb2

CONFIG = """model_config_list {
  config {
    name: "affine" base_path: "FOLDER/affine" model_platform: "tensorflow"
    model_version_policy { all {} }
    version_labels { key: "old" value: 1 }
    version_labels { key: "new" value: 2 }
  }
  config { name: "onnx" base_path: "FOLDER/onnx" }
  config { name: "mixed" base_path: "FOLDER/mixed" model_platform: "tensorflow" }
  config { name: "scorer" base_path: "FOLDER/scorer" model_platform: "tensorflow" }
}"""


def export_affine(folder: Path, factor: float) -> None:
    root = tf.Module()
    root.factor = tf.Variable(factor)
    call = tf.function(lambda x: {"y": root.factor * x + 1}, autograph=False)
    tf.saved_model.save(root, folder, call.get_concrete_function(tf.TensorSpec([None, 3], tf.float32, "x")))


def export_onnx(folder: Path) -> None:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", 3]) for name in "xy")
    constants = [helper.make_tensor(name, onnx.TensorProto.FLOAT, [], [value]) for name, value in (("one", 1), ("two", 2))]
    nodes = [helper.make_node("Mul", ["x", "two"], ["twice"]), helper.make_node("Add", ["twice", "one"], ["y"])]
    graph = helper.make_graph(nodes, "affine", [x], [y], constants)
    folder.mkdir(parents=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "model.onnx")


def export_mixed(folder: Path) -> None:
    dtypes = {"text": tf.string, "count": tf.int64, "flag": tf.bool, "pixel": tf.uint8, "half": tf.float16, "real": tf.float64}
    call = tf.function(lambda **inputs: {name + "_out": x for name, x in inputs.items()}, autograph=False)
    specs = {name: tf.TensorSpec([None], dtype, name) for name, dtype in dtypes.items()}
    tf.saved_model.save(tf.Module(), folder, call.get_concrete_function(**specs))


def export_scorer(folder: Path) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None])
        x = tf.io.parse_example(examples, {"x": tf.io.FixedLenFeature([1], tf.float32)})["x"]
        classes = tf.tile([["no", "yes"]], [tf.shape(x)[0], 1])
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], {
            "serving_default": v1.saved_model.classification_signature_def(examples, classes, tf.concat([1 - x, x], 1)),
            "regress": v1.saved_model.regression_signature_def(examples, 2 * x),
        })
        builder.save()
    log = prediction_log_pb2.PredictionLog()
    log.classify_log.request.input.example_list.examples.add().features.feature["x"].float_list.value.append(0.5)
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as writer:
        writer.write(log.SerializeToString())


def export(folder: Path) -> Path:
    """Returns the configuration file."""
    export_affine(folder / "affine/1", 1.0)
    export_affine(folder / "affine/00000002", 2.0)
    export_onnx(folder / "onnx/1")
    export_mixed(folder / "mixed/1")
    export_scorer(folder / "scorer/1")
    config = folder / "models.config"
    config.write_text(CONFIG.replace("FOLDER", str(folder)))
    return config
