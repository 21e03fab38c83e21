"""Runs the protocols' own clients against kfrt serve: check.py KFRT [PYTEST_ARGUMENT...]."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import models

HERE = Path(__file__).parent


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def await_port(server: subprocess.Popen, port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    sys.exit("the server has ended")


def check(kfrt: str, folder: Path) -> bool:
    config = models.export(folder)
    grpc_port, rest_port = free_ports(2)
    server = subprocess.Popen([
        kfrt, "serve", f"--model_config_file={config}", f"--port={grpc_port}", f"--rest_api_port={rest_port}",
        "--enable_batching", "--allow_version_labels_for_unavailable_models", f"--allow_config_reload={folder}",
        "--drain_delay=0s", "--log_level=warn",
    ])
    environment = os.environ | {"GRPC": f"127.0.0.1:{grpc_port}", "REST": f"127.0.0.1:{rest_port}", "CONFIG": str(config)}
    try:
        await_port(server, rest_port)
        # kserve and tritonclient register the same protobuf names, so each file gets a process of its own.
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[2:]]
        codes = [subprocess.call([*pytest, str(file)], env=environment, timeout=300) for file in sorted(HERE.glob("test_*.py"))]
    finally:
        server.terminate()
    return server.wait() == 0 and not any(codes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(sys.argv[1], Path(scratch)))
