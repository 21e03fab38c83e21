"""Three replicas behind HAProxy must lose no request: check_rollout.py KFRT.

Clients call over REST and gRPC, and never retry. Meanwhile 20 versions are copied in place, one of them corrupt,
and each replica is restarted in turn.
"""

import contextlib
import http.client
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from local import DIGITS, HERE, fetch, free_ports, running, wait_until
from PIL import Image

VERSIONS = range(2, 22)
CORRUPT = 9
# Which replica restarts while which version arrives. One of them finds the corrupt version the newest.
RESTARTS = {5: 0, CORRUPT: 1, 15: 2}
SEVEN = np.asarray(Image.open(DIGITS.parent / "seven.png").convert("L"), np.float32).reshape(1, 8, 8, 1)

Call = Callable[[], tuple[str, int]]  # gives the version that answered, and its digit


def rest_client(port: int) -> Call:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    body = json.dumps({"inputs": [{"name": "image", "datatype": "FP32", "shape": SEVEN.shape, "data": SEVEN.tolist()}]})

    def call() -> tuple[str, int]:
        connection.request("POST", "/v2/models/digits/infer", body)
        response = connection.getresponse()
        text = response.read()
        assert response.status == 200, text
        reply = json.loads(text)
        return reply["model_version"], reply["outputs"][0]["data"][0]

    return call


def grpc_client(port: int) -> Call:
    client = triton.InferenceServerClient(f"127.0.0.1:{port}", channel_args=[("grpc.enable_retries", 0)])
    inputs = [triton.InferInput("image", SEVEN.shape, "FP32").set_data_from_numpy(SEVEN)]

    def call() -> tuple[str, int]:
        result = client.infer("digits", inputs, client_timeout=30)
        return result.get_response().model_version, result.as_numpy("digit")[0]

    return call


def keep_calling(call: Call, finished: threading.Event) -> Counter[int]:
    """Counts the answers by version. The first failure ends it."""
    answers: Counter[int] = Counter()
    while not finished.wait(0.005):
        version, digit = call()
        assert digit == 7
        answers[int(version)] += 1
    return answers


class Replica:
    def __init__(self, stack: contextlib.ExitStack, base: Path, rest: int, grpc: int) -> None:
        command = [sys.argv[1], "serve", str(base), "--enable_batching", f"--rest_api_port={rest}", f"--port={grpc}"]
        self.launch = lambda: stack.enter_context(running(command, base.parent / f"kfrt-{rest}.log"))
        self.rest, self.grpc = rest, grpc
        self.start()

    def start(self) -> None:
        self.process = self.launch()
        wait_until("a replica is ready", lambda: fetch(self.rest, "/v2/health/ready"))

    def restart(self) -> None:
        self.process.terminate()
        assert self.process.wait(60) == 0
        self.start()

    def await_version(self, version: int) -> None:
        state = b'"state":"END"' if version == CORRUPT else b'"state":"AVAILABLE"'
        wait_until(f"version {version} has {state!r}", lambda: state in fetch(self.rest, f"/v1/models/digits/versions/{version}"))


def copy_version(base: Path, version: int) -> None:
    def copy(source: str, target: str) -> None:
        data = Path(source).read_bytes()
        is_damaged = version == CORRUPT and ".data-" in source
        Path(target).write_bytes(data[::-1] if is_damaged else data)

    shutil.copytree(DIGITS, base / str(version), copy_function=copy)


def roll(base: Path, replicas: list[Replica]) -> None:
    for version in VERSIONS:
        copy_version(base, version)
        if version in RESTARTS:
            replicas[RESTARTS[version]].restart()
        for replica in replicas:
            replica.await_version(version)
    time.sleep(1)  # The last version gets its share of the calls.


def check(stack: contextlib.ExitStack) -> None:
    base = Path(stack.enter_context(tempfile.TemporaryDirectory()), "digits")
    copy_version(base, 1)
    rest, grpc, *ports = free_ports(8)
    replicas = [Replica(stack, base, ports[i], ports[3 + i]) for i in range(3)]
    named = {"REST": rest, "GRPC": grpc}
    for i, replica in enumerate(replicas):
        named |= {f"REST{i}": replica.rest, f"GRPC{i}": replica.grpc}
    environment = {name: f"127.0.0.1:{port}" for name, port in named.items()}
    haproxy = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin") or sys.exit("haproxy is not installed")
    stack.enter_context(running([haproxy, "-db", "-f", str(HERE / "haproxy.cfg")], base.parent / "haproxy.log", environment))
    wait_until("HAProxy answers", lambda: fetch(rest, "/v2/health/ready"))

    finished = threading.Event()
    with ThreadPoolExecutor(8) as pool:
        loads = {
            "REST": [pool.submit(keep_calling, rest_client(rest), finished) for _ in range(4)],
            "gRPC": [pool.submit(keep_calling, grpc_client(grpc), finished) for _ in range(4)],
        }
        try:
            roll(base, replicas)
        finally:
            finished.set()
    for protocol, clients in loads.items():
        answers = sum((client.result() for client in clients), Counter[int]())
        assert CORRUPT not in answers and VERSIONS[-1] in answers, answers
        print(f"{protocol}: {answers.total()} requests answered by {len(answers)} versions, and none lost")


if __name__ == "__main__":
    with contextlib.ExitStack() as programs:
        check(programs)
