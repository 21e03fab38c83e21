"""KServe's clients: both versions of its protocol over REST, and the second over gRPC."""

import asyncio

import numpy as np
import pytest
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from samples import GRPC, REST, X

URL = f"http://{REST}"
each_model = pytest.mark.parametrize("name", ["affine", "onnx"])
each_encoding = pytest.mark.parametrize("is_binary", [False, True])


def request_for(name: str, is_binary: bool) -> InferRequest:
    x = InferInput("x", list(X.shape), "FP32")
    x.set_data_from_numpy(X, binary_data=is_binary)
    return InferRequest(name, [x], request_id="7", parameters={"binary_data_output": is_binary})


@each_model
@each_encoding
def test_rest(name: str, is_binary: bool) -> None:
    async def run() -> None:
        async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
            assert await client.is_server_live(URL)
            assert await client.is_server_ready(URL)
            assert await client.is_model_ready(URL, name)
            assert not await client.is_model_ready(URL, "absent")
            response = await client.infer(URL, request_for(name, is_binary), model_name=name)
        assert (response.id, response.model_name) == ("7", name)
        np.testing.assert_array_equal(response.outputs[0].as_numpy(), 2 * X + 1, strict=True)

    asyncio.run(run())


@each_model
@each_encoding
def test_grpc(name: str, is_binary: bool) -> None:
    async def run() -> None:
        async with InferenceGRPCClient(GRPC) as client:
            assert await client.is_server_live()
            assert await client.is_server_ready()
            assert await client.is_model_ready(name)
            response = await client.infer(request_for(name, is_binary))
        assert (response.id, response.model_name) == ("7", name)
        np.testing.assert_array_equal(response.outputs[0].as_numpy(), 2 * X + 1, strict=True)

    asyncio.run(run())


def test_first_protocol() -> None:
    async def run() -> None:
        async with InferenceRESTClient(RESTConfig(protocol="v1")) as client:
            assert await client.is_server_live(URL)
            assert await client.infer(URL, {"instances": [[1, 2, 3]]}, model_name="affine") == {"predictions": [[3, 5, 7]]}

    asyncio.run(run())
