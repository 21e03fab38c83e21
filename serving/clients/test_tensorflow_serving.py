"""tensorflow-serving-api over gRPC, and the REST calls that go with it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
import httpx
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format, text_format
from samples import GRPC, MIXED, REST, X
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

CHANNEL = grpc.insecure_channel(GRPC)
PREDICTION = prediction_service_pb2_grpc.PredictionServiceStub(CHANNEL)
MODELS = model_service_pb2_grpc.ModelServiceStub(CHANNEL)
EXAMPLES = {"example_list": {"examples": [{"features": {"feature": {"x": {"float_list": {"value": [0.25]}}}}}]}}


def predict(spec: dict, inputs: dict, **options: Any) -> dict[str, np.ndarray]:
    request = predict_pb2.PredictRequest(model_spec=spec, inputs={name: tf.make_tensor_proto(x) for name, x in inputs.items()})
    return {name: tf.make_ndarray(y) for name, y in PREDICTION.Predict(request, **options).outputs.items()}


def code_of(call: Callable[[], object]) -> grpc.StatusCode:
    with pytest.raises(grpc.RpcError) as error:
        call()
    return error.value.code()


@pytest.mark.parametrize("spec, factor", [
    ({"name": "affine"}, 2),
    ({"name": "affine", "version": {"value": 1}}, 1),
    ({"name": "affine", "version_label": "old", "signature_name": "serving_default"}, 1),
    ({"name": "onnx"}, 2),
])
def test_predict(spec: dict, factor: int) -> None:
    np.testing.assert_array_equal(predict(spec, {"x": X})["y"], factor * X + 1)


def test_compression() -> None:
    np.testing.assert_array_equal(predict({"name": "affine"}, {"x": X}, compression=grpc.Compression.Gzip)["y"], 2 * X + 1)


def test_dtypes() -> None:
    outputs = predict({"name": "mixed"}, MIXED)
    for name, x in MIXED.items():
        np.testing.assert_array_equal(outputs[name + "_out"], x, strict=True)


def test_errors() -> None:
    assert code_of(lambda: predict({"name": "absent"}, {"x": X})) == grpc.StatusCode.NOT_FOUND
    assert code_of(lambda: predict({"name": "affine"}, {"z": X})) == grpc.StatusCode.INVALID_ARGUMENT


def test_examples() -> None:
    classify = {"name": "scorer"}
    regress = {"name": "scorer", "signature_name": "regress"}
    classes = PREDICTION.Classify(classification_pb2.ClassificationRequest(model_spec=classify, input=EXAMPLES)).result
    assert [(c.label, c.score) for c in classes.classifications[0].classes] == [("no", 0.75), ("yes", 0.25)]
    values = PREDICTION.Regress(regression_pb2.RegressionRequest(model_spec=regress, input=EXAMPLES)).result
    assert values.regressions[0].value == 0.5
    both = PREDICTION.MultiInference(inference_pb2.MultiInferenceRequest(input=EXAMPLES, tasks=[
        {"model_spec": classify, "method_name": tf.saved_model.CLASSIFY_METHOD_NAME},
        {"model_spec": regress, "method_name": tf.saved_model.REGRESS_METHOD_NAME},
    ])).results
    assert (both[0].classification_result, both[1].regression_result) == (classes, values)


@pytest.mark.parametrize("name", ["affine", "onnx"])
def test_metadata(name: str) -> None:
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": name}, metadata_field=["signature_def"])
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert PREDICTION.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    x = signatures.signature_def["serving_default"].inputs["x"]
    assert (x.dtype, tf.TensorShape(x.tensor_shape).as_list()) == (tf.float32.as_datatype_enum, [None, 3])
    over_rest = httpx.get(f"http://{REST}/v1/models/{name}/metadata").json()["metadata"]["signature_def"]
    assert json_format.ParseDict(over_rest, get_model_metadata_pb2.SignatureDefMap()) == signatures


def test_status() -> None:
    status = MODELS.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "affine"}))
    available = get_model_status_pb2.ModelVersionStatus.AVAILABLE
    assert [(v.version, v.state) for v in status.model_version_status] == [(2, available), (1, available)]
    assert json_format.Parse(httpx.get(f"http://{REST}/v1/models/affine").text, type(status)()) == status


def test_reload() -> None:
    request = model_management_pb2.ReloadConfigRequest()
    text_format.Parse(Path(os.environ["CONFIG"]).read_text(), request.config)
    models = request.config.model_config_list.config
    models.add(name="again", base_path=models[0].base_path, model_version_policy={"specific": {"versions": [1]}})
    assert MODELS.HandleReloadConfigRequest(request).status.error_code == 0
    np.testing.assert_array_equal(predict({"name": "again"}, {"x": X})["y"], X + 1)
    models[-1].base_path = "/"
    assert code_of(lambda: MODELS.HandleReloadConfigRequest(request)) == grpc.StatusCode.PERMISSION_DENIED


@pytest.mark.parametrize("path, body, reply", [
    ("affine/labels/old:predict", {"instances": [[1, 2, 3]]}, {"predictions": [[2, 3, 4]]}),
    ("onnx:predict", {"inputs": {"x": [[1, 2, 3]]}}, {"outputs": [[3, 5, 7]]}),
    ("scorer:classify", {"examples": [{"x": 0.25}]}, {"results": [[["no", 0.75], ["yes", 0.25]]]}),
])
def test_rest(path: str, body: dict, reply: dict) -> None:
    assert httpx.post(f"http://{REST}/v1/models/{path}", json=body).json() == reply
