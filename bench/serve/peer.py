"""KServe's Python server on ONNX Runtime, with a workload of the race as the model "m".

It converts the workload's SavedModel the first time. The server is set up for its best figures: it logs no
request, and ONNX Runtime computes each call on one thread that never spins.
"""

import argparse
import asyncio
import logging
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import grpc
import kserve
import onnxruntime
import uvloop
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import add_GRPCInferenceServiceServicer_to_server
from kserve.protocol.grpc.servicer import InferenceServicer
from kserve.protocol.rest.server import RESTServer


def convert(folder: Path) -> Path:
    """The race's own model.onnx has a fixed batch."""
    path = folder / "open_batch.onnx"
    if not path.exists():
        command = [sys.executable, "-m", "tf2onnx.convert", "--opset=17", f"--saved-model={folder}/saved", f"--output={path}"]
        subprocess.run(command, check=True, capture_output=True)
    return path


class Model(kserve.Model):
    def __init__(self, path: Path, in_threads: bool) -> None:
        super().__init__("m")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.in_threads = in_threads
        self.ready = True

    async def predict(self, request: Any, headers: Any = None, response_headers: Any = None) -> kserve.InferResponse:
        inputs = {x.name: x.as_numpy() for x in request.inputs}
        [y] = await asyncio.to_thread(self.session.run, None, inputs) if self.in_threads else self.session.run(None, inputs)
        is_binary = request.from_grpc or request.use_binary_outputs
        output = kserve.InferOutput("y", list(y.shape), "FP32")
        output.set_data_from_numpy(y, binary_data=is_binary)
        return kserve.InferResponse(request.id or "", self.name, [output], use_binary_outputs=is_binary)


async def serve(model: Model, rest_port: int, grpc_port: int) -> None:
    """Puts the server together from its parts, because ModelServer.start listens on every address."""
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    server = kserve.ModelServer(enable_latency_logging=False)
    server.register_model(model)
    over_grpc = grpc.aio.server()
    add_GRPCInferenceServiceServicer_to_server(InferenceServicer(server.dataplane, server.model_repository_extension), over_grpc)
    over_grpc.add_insecure_port(f"127.0.0.1:{grpc_port}")
    await over_grpc.start()
    over_rest = RESTServer("kserve.model_server:app", server.dataplane, server.model_repository_extension, rest_port)
    over_rest.config.host = "127.0.0.1"
    await over_rest.start()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rest_api_port", type=int, required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--in_threads", action="store_true", help="run calls beside the event loop, which pays for long ones")
    arguments = parser.parse_args()
    uvloop.run(serve(Model(convert(arguments.folder), arguments.in_threads), arguments.rest_api_port, arguments.port))
