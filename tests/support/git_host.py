"""A git remote over loopback HTTP, served by git's own backend, that takes tokens as GitHub does."""

import base64
import os
import subprocess
from urllib.parse import urlencode

from tests.support.servers import FORK_TOKEN, Server


class GitHost(Server):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory

    def answer(self, request):
        sent = base64.b64decode(request.headers.get("authorization", " ").split(" ")[1]).decode()
        is_push = "git-receive-pack" in (request.query.get("service"), request.path.rpartition("/")[2])
        if is_push and (not sent or sent.endswith(FORK_TOKEN)):
            return (403 if sent else 401), {}, b"Write access to repository not granted."
        variables = {
            "GIT_PROJECT_ROOT": str(self.directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=os.environ | variables, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, body
