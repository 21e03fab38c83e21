"""Programs on loopback, for the checks in this folder."""

import contextlib
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).parent
DIGITS = HERE.parent / "examples/digits/model"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(command: list[str], log: Path, environment: dict[str, str] | None = None) -> Iterator[subprocess.Popen]:
    """Kills the program at the end, and after a failure shows the end of its log."""
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            yield process
        except Exception:
            print(f"--- {log.name}", *log.read_text().splitlines()[-8:], sep="\n")
            raise
        finally:
            process.kill()


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.1)


def fetch(port: int, path: str) -> bytes:
    """Returns nothing unless the reply is a success."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
            return reply.read()
    except OSError:
        return b""
