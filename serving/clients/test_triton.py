"""tritonclient, over HTTP and gRPC."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from samples import GRPC, MIXED, REST, X
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


@pytest.fixture(params=[tritonclient.http, tritonclient.grpc], ids=["http", "grpc"])
def module(request: Any) -> Any:
    return request.param


@pytest.fixture
def client(module: Any) -> Iterator[Any]:
    with module.InferenceServerClient(REST if module is tritonclient.http else GRPC) as connected:
        yield connected


def inputs_of(module: Any, arrays: dict[str, np.ndarray], **options: bool) -> list:
    return [module.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x, **options)
            for name, x in arrays.items()]


def test_health(client: Any) -> None:
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("affine", "1")
    assert not client.is_model_ready("affine", "3")


def test_metadata(module: Any, client: Any) -> None:
    options = {} if module is tritonclient.http else {"as_json": True}
    assert "binary_tensor_data" in client.get_server_metadata(**options)["extensions"]
    metadata = client.get_model_metadata("affine", **options)
    assert metadata["versions"] == ["1", "2"]
    assert [(x["name"], x["datatype"], list(map(int, x["shape"]))) for x in metadata["inputs"]] == [("x", "FP32", [-1, 3])]
    config = client.get_model_config("onnx", **options)
    config = config.get("config", config)
    assert (config["platform"], config["output"][0]["data_type"]) == ("onnx_onnxv1", "TYPE_FP32")
    index = client.get_model_repository_index(**options)
    assert {"name": "mixed", "version": "1", "state": "READY"} in (index["models"] if options else index)


@pytest.mark.parametrize("name, version, factor", [("affine", "", 2), ("affine", "1", 1), ("onnx", "", 2)])
def test_infer(module: Any, client: Any, name: str, version: str, factor: int) -> None:
    result = client.infer(name, inputs_of(module, {"x": X}), model_version=version, request_id="7")
    np.testing.assert_array_equal(result.as_numpy("y"), factor * X + 1, strict=True)


def test_dtypes(module: Any, client: Any) -> None:
    result = client.infer("mixed", inputs_of(module, MIXED))
    for name, x in MIXED.items():
        np.testing.assert_array_equal(result.as_numpy(name + "_out"), x, strict=True)


def test_chosen_outputs(module: Any, client: Any) -> None:
    result = client.infer("mixed", inputs_of(module, MIXED), outputs=[module.InferRequestedOutput("count_out")])
    np.testing.assert_array_equal(result.as_numpy("count_out"), MIXED["count"])
    assert result.as_numpy("text_out") is None


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compression(module: Any, client: Any, algorithm: str) -> None:
    option = "request_compression_algorithm" if module is tritonclient.http else "compression_algorithm"
    result = client.infer("affine", inputs_of(module, {"x": X}), **{option: algorithm})
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * X + 1)


def test_errors(module: Any, client: Any) -> None:
    with pytest.raises(InferenceServerException, match="Latest.absent"):
        client.infer("absent", inputs_of(module, {"x": X}))
    with pytest.raises(InferenceServerException, match="float64"):
        client.infer("affine", inputs_of(module, {"x": X.astype(np.float64)}))


def test_json_tensors() -> None:
    http = tritonclient.http
    with http.InferenceServerClient(REST, concurrency=8) as client:
        outputs = [http.InferRequestedOutput("y", binary_data=False)]
        rows = np.split(X[:32], 32)
        pending = [client.async_infer("affine", inputs_of(http, {"x": x}, binary_data=False), outputs=outputs) for x in rows]
        np.testing.assert_array_equal(np.concatenate([p.get_result().as_numpy("y") for p in pending]), 2 * X[:32] + 1)
