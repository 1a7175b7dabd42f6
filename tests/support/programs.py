"""Real registries and API servers on loopback."""

import contextlib
import socket
import subprocess
import time

from tests.support.build import write

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@contextlib.contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(200):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def push(host, archive):
    subprocess.run(["helm", "push", archive, f"oci://{host}/charts", "--plain-http"], check=True, capture_output=True)


def kubeconfig(server, context):
    access = server.access
    config = {
        "current-context": context,
        "clusters": [{"name": "c", "cluster": {"server": access.home, "certificate-authority": access.ca_file}}],
        "users": [{"name": "u", "user": {"token": access.authorization.removeprefix("Bearer ")}}],
        "contexts": [{"name": context, "context": {"cluster": "c", "user": "u"}}],
    }
    return write("kubeconfig", config)
