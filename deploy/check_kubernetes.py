"""Applies the manifests to a real control plane: check_kubernetes.py KFRT KUBERNETES_BIN.

The API server validates them strictly, under the restricted pod security standard, and the controllers act on them.
There is no node, so each container's arguments and probes are then tried on a local process.
"""

import contextlib
import json
import re
import secrets
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
import kserve
import kubernetes
import yaml
from local import DIGITS, HERE, fetch, free_ports, running, wait_until

NAMESPACE = "serving"


def start_control_plane(stack: contextlib.ExitStack, folder: Path) -> httpx.Client:
    def start(program: str, *arguments: str) -> None:
        stack.enter_context(running([str(Path(sys.argv[2], program)), *arguments], folder / f"{program}.log"))

    etcd_port, peer_port, api_port = free_ports(3)
    etcd, api = f"http://127.0.0.1:{etcd_port}", f"https://127.0.0.1:{api_port}"
    key, certificate, tokens, kubeconfig = (folder / name for name in ("key", "certificate", "tokens", "kubeconfig"))
    token = secrets.token_hex()
    tokens.write_text(f"{token},check,check,system:masters")
    openssl = Path(sys.executable).with_name("openssl")
    subprocess.run([openssl, "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate,
                    "-subj", "/CN=check", "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    start("etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
          f"--listen-peer-urls=http://127.0.0.1:{peer_port}")
    start("kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", f"--secure-port={api_port}",
          "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
          f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", f"--token-auth-file={tokens}",
          "--authorization-mode=RBAC", f"--service-account-issuer={api}",
          f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}")
    client = httpx.Client(base_url=api, verify=ssl.create_default_context(cafile=certificate), timeout=60, trust_env=False,
                          headers={"Authorization": f"Bearer {token}"})

    def is_ready() -> bool:
        with contextlib.suppress(httpx.TransportError):
            return client.get("/readyz").is_success
        return False

    wait_until("the API server is ready", is_ready)
    kubeconfig.write_text(json.dumps({
        "clusters": [{"name": "check", "cluster": {"server": api, "certificate-authority": str(certificate)}}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
        "current-context": "check",
    }))
    start("kube-controller-manager", f"--kubeconfig={kubeconfig}", "--secure-port=0", "--leader-elect=false",
          "--controllers=deployment,replicaset,disruption,horizontalpodautoscaling,serviceaccount")
    return client


def collection(api_version: str, kind: str) -> str:
    root = "/api" if api_version == "v1" else "/apis"
    scope = "" if kind in ("Namespace", "CustomResourceDefinition") else f"/namespaces/{NAMESPACE}"
    return f"{root}/{api_version}{scope}/{kind.lower()}s"


def create(client: httpx.Client, resource: dict) -> None:
    reply = client.post(collection(resource["apiVersion"], resource["kind"]), json=resource, params={"fieldValidation": "Strict"})
    assert reply.is_success and "warning" not in reply.headers, (reply.text, reply.headers)
    print("accepted", resource["kind"])


def schema_of(type_name: str) -> dict:
    """Makes an OpenAPI schema from a type of KServe's or Kubernetes's generated client."""
    if match := re.fullmatch(r"(?i:list)\[(.*)\]", type_name):
        return {"type": "array", "items": schema_of(match[1])}
    if match := re.fullmatch(r"(?i:dict).str, (.*).", type_name):
        return {"type": "object", "additionalProperties": schema_of(match[1])}
    if type_name in (scalars := {"str": "string", "int": "integer", "bool": "boolean"}):
        return {"type": scalars[type_name]}
    model: Any = getattr(kserve.models, type_name, None) or getattr(kubernetes.client, type_name, None)
    if not hasattr(model, "openapi_types"):
        return {"x-kubernetes-preserve-unknown-fields": True}
    return {"type": "object", "properties": {model.attribute_map[name]: schema_of(t) for name, t in model.openapi_types.items()}}


def define_serving_runtimes(client: httpx.Client) -> None:
    schema = {"type": "object", "properties": {"spec": schema_of("V1alpha1ServingRuntimeSpec")}}
    create(client, {
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "servingruntimes.serving.kserve.io"},
        "spec": {
            "group": "serving.kserve.io", "scope": "Namespaced", "names": {"kind": "ServingRuntime", "plural": "servingruntimes"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    })
    wait_until("the kind is served", lambda: client.get(collection("serving.kserve.io/v1alpha1", "ServingRuntime")).is_success)


def check_controllers(client: httpx.Client, service: dict) -> None:
    selector = ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
    pods = collection("v1", "Pod") + "?labelSelector=" + selector
    budget = collection("policy/v1", "PodDisruptionBudget") + "/kfrt"
    wait_until("the autoscaler has made three pods", lambda: len(client.get(pods).json()["items"]) == 3)
    wait_until("the budget keeps two of them", lambda: client.get(budget).json()["status"]["desiredHealthy"] == 2)
    print("the autoscaler made three pods, the Service selects them, and the budget keeps two")


def try_container(container: dict, folder: Path) -> None:
    """Runs a container's arguments with free ports, and with the digits as its model."""
    numbers = {port["name"]: port["containerPort"] for port in container.get("ports", [])}
    flags = {"--port": "8500", "--rest_api_port": "8501"}
    flags |= {name: value or "true" for name, _, value in (argument.partition("=") for argument in container["args"])}
    port_flags = [name for name in flags if name.endswith("port")]
    moved = dict(zip((int(flags[name]) for name in port_flags), free_ports(len(port_flags))))
    assert set(numbers.values()) <= set(moved), "the server does not listen on a port that is declared"
    flags |= {name: str(moved[int(flags[name])]) for name in port_flags}
    flags |= {"--model_base_path": str(folder / "digits"), "--model_name": "digits"}
    probes = [value["httpGet"] for key, value in container.items() if key.endswith("Probe")]
    with running([sys.argv[1], "serve", *map("=".join, flags.items())], folder / "kfrt.log") as process:
        wait_until("the probes pass", lambda: all(fetch(moved[numbers.get(p["port"], p["port"])], p["path"]) for p in probes))
        process.terminate()
        assert process.wait(60) == 0
    print(f"the container {container['name']} passes its probes, and exits 0 on SIGTERM")


def check(stack: contextlib.ExitStack) -> None:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    client = start_control_plane(stack, folder)
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    create(client, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}})
    define_serving_runtimes(client)
    manifests = [(HERE / name).read_text() for name in ("kubernetes.yaml", "kserve.yaml")]
    resources = {resource["kind"]: resource for text in manifests for resource in yaml.safe_load_all(text)}
    for resource in resources.values():
        create(client, resource)
    check_controllers(client, resources["Service"])
    shutil.copytree(DIGITS, folder / "digits/1")
    try_container(resources["Deployment"]["spec"]["template"]["spec"]["containers"][0], folder)
    try_container(resources["ServingRuntime"]["spec"]["containers"][0], folder)


if __name__ == "__main__":
    with contextlib.ExitStack() as programs:
        check(programs)
