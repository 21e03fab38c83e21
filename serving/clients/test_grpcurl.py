"""grpcurl, which knows the services only by reflection."""

import base64
import json
import struct
import subprocess
import sys
from pathlib import Path

from samples import GRPC


def grpcurl(*arguments: str) -> str:
    return subprocess.check_output([str(Path(sys.executable).with_name("grpcurl")), "-plaintext", *arguments], text=True)


def call(method: str, **request: object) -> dict:
    return json.loads(grpcurl("-d", json.dumps(request), GRPC, method))


def test_services() -> None:
    assert {"tensorflow.serving.ModelService", "inference.GRPCInferenceService"} < set(grpcurl(GRPC, "list").split())
    assert "rpc Predict ( .tensorflow.serving.PredictRequest )" in grpcurl(GRPC, "describe")


def test_health() -> None:
    assert call("grpc.health.v1.Health/Check") == {"status": "SERVING"}


def test_predict() -> None:
    x = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 1}, {"size": 3}]}, "float_val": [1, 2, 3]}
    reply = call("tensorflow.serving.PredictionService/Predict", model_spec={"name": "affine"}, inputs={"x": x})
    assert reply["outputs"]["y"]["floatVal"] == [3, 5, 7]


def test_metadata() -> None:
    method = "tensorflow.serving.PredictionService/GetModelMetadata"
    reply = call(method, model_spec={"name": "affine"}, metadata_field=["signature_def"])
    assert reply["metadata"]["signature_def"]["signatureDef"]["serving_default"]["inputs"]["x"]["dtype"] == "DT_FLOAT"


def test_infer() -> None:
    x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "contents": {"fp32_contents": [1, 2, 3]}}
    reply = call("inference.GRPCInferenceService/ModelInfer", model_name="affine", inputs=[x])
    assert struct.unpack("<3f", base64.b64decode(reply["rawOutputContents"][0])) == (3, 5, 7)
