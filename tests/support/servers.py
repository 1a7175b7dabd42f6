"""Loopback servers: one for files, and a GitHub that pages, limits and refuses as the real one documents."""

import hashlib
import json
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

WORKFLOW_TOKEN = "workflow-token-for-tests"
PERSONAL_TOKEN = "personal-token-for-tests"
FORK_TOKEN = "fork-token-for-tests"
BOT = "github-actions[bot]"


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Server:
    """Serves `files`. `faults` holds (path pattern, function) pairs, each of which answers one request instead."""

    def __init__(self, files=None, tls=None):
        self.files, self.faults, self.requests = dict(files or {}), [], []
        self.authorization = None
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_any(self):
                parts = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                query = {key: values[0] for key, values in parse_qs(parts.query).items()}
                request = Request(
                    self.command, parts.path, query, {k.lower(): v for k, v in self.headers.items()}, body
                )
                owner.requests.append(request)
                fault = next(
                    (pair for pair in owner.faults if re.search(pair[0], f"{request.method} {request.path}")), None
                )
                if fault:
                    owner.faults.remove(fault)
                answer = fault[1](self, request) if fault else owner.answer(request)
                if answer is None:
                    self.close_connection = True
                    return
                status, headers, data = answer
                data = data if isinstance(data, bytes) else json.dumps(data).encode()
                if request.method == "GET" and status == 200:
                    headers = headers | {"ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
                    if request.headers.get("if-none-match") == headers["ETag"]:
                        status, data = 304, b""
                self.send_response(status)
                for name, value in ({"Content-Length": len(data)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PATCH = do_HEAD = handle_any

            def log_message(self, *arguments):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *arguments: None
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self._is_open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        # serve_forever polls, which costs time all through a test and again at its end.
        while self._is_open:
            self._http.handle_request()

    def answer(self, request):
        if self.authorization and request.headers.get("authorization") != self.authorization:
            return 401, {}, b"unauthorized"
        data = self.files.get(unquote(request.path))
        return (404, {}, b"not found") if data is None else (200, {}, data)

    def fail(self, pattern, answer, times=1):
        self.faults += [(pattern, answer if callable(answer) else lambda handler, request: answer)] * times

    def close(self):
        if self._is_open:
            self._is_open = False
            socket.create_connection(self._http.server_address).close()  # This wakes the thread.
            self._thread.join()
            self._http.server_close()


class GitHub(Server):
    def __init__(self):
        super().__init__()
        self.storage = Server()
        self.releases, self.comments, self.issues = {}, [], []
        self.pulls, self.remote, self.may_open_pulls = [], None, True
        self.private, self.renamed = set(), {}
        self.quota, self.embedded_assets, self.has_issues = 5000, None, True
        self.has_allow_list, self.deepest = False, 1000
        self._assets = {}

    def close(self):
        self.storage.close()
        super().close()

    def release(self, repository, tag, assets, *, digests=True, **fields):
        listed = []
        for name, data in assets.items():
            number = len(self._assets) + 1
            browser = f"/{repository}/releases/download/{quote(tag, safe='')}/{name}"
            self._assets[browser] = self._assets[f"/repos/{repository}/releases/assets/{number}"] = (repository, number)
            self.storage.files[f"/{number}"] = data
            listed.append(
                {
                    "id": number,
                    "name": name,
                    "state": "uploaded" if data else "starter",
                    "size": len(data),
                    "digest": "sha256:" + hashlib.sha256(data).hexdigest() if digests else None,
                    "url": f"{self.url}/repos/{repository}/releases/assets/{number}",
                    "browser_download_url": self.url + browser,
                }
            )
        releases = self.releases.setdefault(repository, {})
        releases[tag] = {
            "id": len(releases) + 1,
            "tag_name": tag,
            "draft": False,
            "prerelease": False,
            "assets": listed,
        } | fields

    def add_comment(self, body, login="someone"):
        self.comments.append({"id": 1000 + len(self.comments), "body": body, "user": {"login": login}})
        return self.comments[-1]

    def add_issue(self, body, login="someone", **fields):
        self.issues.append(
            {"number": len(self.issues) + 1, "body": body, "state": "open", "user": {"login": login}} | fields
        )
        return self.issues[-1]

    @property
    def api_calls(self):
        return [request for request in self.requests if request.path not in self._assets]

    @property
    def writes(self):
        return [request.method for request in self.requests if request.method != "GET"]

    def answer(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if request.path in self._assets and not request.path.startswith("/repos/"):
            repository, number = self._assets[request.path]
            return (
                (404, {}, b"")
                if repository in self.private
                else (302, {"Location": f"{self.storage.url}/{number}?sig=s3cret"}, b"")
            )
        if "user-agent" not in request.headers or request.headers.get("x-github-api-version") != "2022-11-28":
            return 400, {}, {"message": "Bad headers"}
        if token and token not in (WORKFLOW_TOKEN, PERSONAL_TOKEN, FORK_TOKEN):
            return 401, {}, {"message": "Bad credentials"}
        if token and self.has_allow_list:
            return 403, {}, {"message": "The `acme` organization has an IP allow list enabled"}
        if self.quota <= 0:
            return (
                403,
                {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 1800},
                {"message": "API rate limit exceeded"},
            )
        self.quota -= 1
        if request.path == "/user":
            return (200, {}, {"login": "maintainer"}) if token == PERSONAL_TOKEN else self._forbidden("")
        match = re.fullmatch(r"/repos/([^/]+/[^/]+)(/.*)", request.path)
        if match and match[1] in self.renamed:
            return (
                301,
                {"Location": f"{self.url}/repos/{self.renamed[match[1]]}{match[2]}?{urlencode(request.query)}"},
                {},
            )
        if not match or (match[1] in self.private and not token):
            return 404, {}, {"message": "Not Found"}
        if match[2].startswith("/issues"):
            found = self._issues(request, match[2], token)
        elif match[2].startswith("/pulls"):
            found = self._pulls(request, *match.groups(), token)
        else:
            found = self._releases(request, *match.groups())
        return found or (404, {}, {"message": "Not Found"})

    def _releases(self, request, repository, rest):
        releases = self.releases.get(repository, {})
        cut = {
            tag: release | {"assets": release["assets"][: self.embedded_assets]} for tag, release in releases.items()
        }
        if request.path in self._assets:
            if request.headers.get("accept") != "application/octet-stream":
                return 200, {}, {"id": self._assets[request.path][1]}
            return 302, {"Location": f"{self.storage.url}/{self._assets[request.path][1]}?sig=s3cret"}, b""
        if rest == "/releases" and releases:
            return self._page(request, list(cut.values()))
        if (match := re.fullmatch(r"/releases/tags/([^/]+)", rest)) and not cut.get(unquote(match[1]), {"draft": True})[
            "draft"
        ]:
            return 200, {}, cut[unquote(match[1])]
        if match := re.fullmatch(r"/releases/(\d+)/assets", rest):
            return self._page(
                request, next(release for release in releases.values() if release["id"] == int(match[1]))["assets"]
            )
        return None

    def _issues(self, request, rest, token):
        if request.method == "GET":
            if rest.endswith("/comments"):
                return self._page(request, self.comments)
            issues = [issue for issue in self.issues if request.query.get("state", "open") in ("all", issue["state"])]
            return self._page(
                request,
                [issue for issue in issues[::-1] if request.query.get("creator") in (None, issue["user"]["login"])],
            )
        if token in ("", FORK_TOKEN):
            return self._forbidden("issues=write; pull_requests=write")
        sent, login = json.loads(request.body), BOT if token == WORKFLOW_TOKEN else "maintainer"
        if len(sent.get("body", "")) > 65536:
            return 422, {}, {"message": "Body is too long (maximum is 65536 characters)"}
        if request.method == "POST" and rest.endswith("/labels"):
            pull = next(pull for pull in self.pulls if pull["number"] == int(rest.split("/")[2]))
            names = dict.fromkeys([*(label["name"] for label in pull.get("labels", [])), *sent["labels"]])
            pull["labels"] = [{"name": name} for name in names]
            return 200, {}, pull["labels"]
        if request.method == "POST" and rest.endswith("/comments"):
            return 201, {}, self.add_comment(sent["body"], login)
        if request.method == "POST":
            return (
                (201, {}, self.add_issue(login=login, **sent))
                if self.has_issues
                else (410, {}, {"message": "Issues are disabled for this repo"})
            )
        number = int(rest.rpartition("/")[2])
        post = self.comments[number - 1000] if "comments" in rest else self.issues[number - 1]
        post.update(sent)
        return 200, {}, post

    def _pulls(self, request, repository, rest, token):
        """`remote` is the directory of the repository that they are in."""

        def tip(branch):
            command = ["git", "-C", self.remote, "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()

        opened = [pull for pull in self.pulls if pull["state"] == "open"]
        for pull in opened:
            pull["head"]["sha"] = tip(pull["head"]["ref"])
        if request.method == "GET":
            pulls = self.pulls if request.query.get("state") == "all" else opened
            return self._page(
                request, [p for p in pulls[::-1] if request.query.get("head") in (None, p["head"]["label"])]
            )
        if token in ("", FORK_TOKEN):
            return self._forbidden("pull_requests=write")
        sent = json.loads(request.body)
        if len(sent.get("body", "")) > 65536 or len(sent.get("title", "")) > 256:
            return 422, {}, {"message": "Validation Failed"}
        if request.method == "PATCH":
            pull = self.pulls[int(rest.rpartition("/")[2]) - 1]
            pull.update(sent)
            return 200, {}, pull
        if not self.may_open_pulls:
            return 403, {}, {"message": "GitHub Actions is not permitted to create or approve pull requests."}
        head, base = sent["head"], sent["base"]
        if not (tip(head) and tip(base)) or any(pull["head"]["ref"] == head for pull in opened):
            return 422, {}, {"message": "Validation Failed"}
        self.pulls.append(
            sent
            | {
                "number": len(self.pulls) + 1,
                "state": "open",
                "merged_at": None,
                "user": {"login": BOT if token == WORKFLOW_TOKEN else "maintainer"},
                "head": {"ref": head, "sha": tip(head), "label": f"{repository.split('/')[0]}:{head}"},
                "base": {"ref": base},
            }
        )
        return 201, {}, self.pulls[-1]

    def _forbidden(self, permissions):
        return (
            403,
            {"X-Accepted-GitHub-Permissions": permissions},
            {"message": "Resource not accessible by integration"},
        )

    def _page(self, request, items):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        if (page - 1) * size >= self.deepest:
            return 422, {}, {"message": f"Only the first {self.deepest} results are available."}
        following = f'<{self.url}{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        return 200, {"Link": following} if page * size < len(items) else {}, items[(page - 1) * size : page * size]
