"""Install both sides, send an object to each, and compare the answers."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from urllib.parse import quote

from driftcheck.apiserver.admit import keys_text, lost, version_of
from driftcheck.crd import legacy
from driftcheck.crd.definition import Crd
from driftcheck.errors import listing
from driftcheck.model import Proof
from driftcheck.prove.client import AT_ONCE, Client, wait_for
from driftcheck.prove.stand_in import StandIn, stand_in

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_SERVER_SET = (
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "managedFields",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)


class Trial(NamedTuple):
    old: Crd | None
    new: Crd | None
    sent: dict[str, Any]
    is_witness: bool = True
    """A witness's .status is written too. A user's manifest is only created, as kubectl would."""

    @property
    def version(self) -> str:
        return version_of(self.sent)

    @property
    def writes_status(self) -> bool:
        return self.is_witness and "status" in self.sent


class Reply(NamedTuple):
    code: int
    """0 where the CRD itself was refused, and the object never sent."""
    stored: dict[str, Any] | None
    words: str


class Outcome(NamedTuple):
    before: Reply | None
    after: Reply


def refusal_of(server: Client, crd: Crd) -> str | None:
    """The server's words, if it would refuse the CRD exactly as written."""
    version = str(crd.document.body.get("apiVersion"))
    path = _CRDS.replace(legacy.V1, version) if version == legacy.V1BETA1 else _CRDS
    answer = server.call("POST", f"{path}?dryRun=All", _as_new(crd.document.body))
    return None if answer.code < 300 else answer.message


def run_trials(server: Client, trials: list[Trial]) -> list[Outcome]:
    copies = dict.fromkeys(stand_in(crd, trial.version) for trial in trials for crd in (trial.old, trial.new) if crd)
    with server.installing:
        installed = {copy: _Installed(server, copy) for copy in copies}
        for each in installed.values():
            each.wait_until_served()
    with ThreadPoolExecutor(AT_ONCE) as pool:

        def ask(trial: Trial, crd: Crd | None) -> Reply:
            made_for = trial.old or trial.new
            assert made_for is not None
            side = installed[stand_in(crd, trial.version)] if crd else _Installed(server, None)
            return side.send(trial, made_for)

        outcomes: dict[int, Outcome] = {}
        # Writing a status takes a real object, whose name a dry run at the same time would collide with.
        for is_real in (False, True):
            batch = {index: trial for index, trial in enumerate(trials) if trial.writes_status == is_real}
            before = {index: pool.submit(ask, trial, trial.old) for index, trial in batch.items() if trial.old}
            after = {index: pool.submit(ask, trial, trial.new) for index, trial in batch.items()}
            for index in batch:
                outcomes[index] = Outcome(before[index].result() if index in before else None, after[index].result())
    for each in installed.values():
        each.remove()
    return [outcomes[index] for index in range(len(trials))]


def verdict(effect: str, sent: dict[str, Any], outcome: Outcome) -> tuple[Proof, str]:
    before, after = outcome
    if before is not None and before.stored is None:
        return "unproven", f"With the reference: {before.words}"
    if after.stored is None:
        return ("confirmed" if effect == "rejected" and after.code in (400, 404, 422) else "unproven"), after.words
    if effect == "rejected":
        return "refuted", "The server accepts the object."
    known = set(lost(sent, before.stored)) if before else set()
    gone = [
        keys
        for keys in lost(sent, after.stored)
        if keys not in known and not (keys[0] == "metadata" and keys[-1] in (*_SERVER_SET, "namespace"))
    ]
    if gone:
        return "confirmed", f"Stored without {listing(map(keys_text, gone), 3)}. {after.words}".strip()
    return "refuted", "The server stores the same fields."


class _Installed:
    """A CRD under an API group of its own, so that both sides can stand at once."""

    def __init__(self, server: Client, copy: StandIn | None) -> None:
        self._server, self._crd = server, copy.crd if copy else None
        self._group = f"g{secrets.token_hex(6)}.driftcheck.invalid"
        self._path = ""
        self._refusal: str | None = None
        self._turn = threading.Lock()
        if copy:
            self._install(copy.crd, copy.spec_in(self._group))

    def _install(self, crd: Crd, spec: dict[str, Any]) -> None:
        name = f"{crd.spec['names'].get('plural')}.{self._group}"
        answer = self._server.call(
            "POST",
            _CRDS,
            {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec},
        )
        if answer.code >= 300:
            self._refusal = self._in_own_words(answer.message, crd)
            return
        self._path = f"{_CRDS}/{name}"

    def wait_until_served(self) -> None:
        assert self._crd is not None
        spec = self._crd.spec
        served = [version for version, details in spec["versions"].items() if details.get("served")]
        if served and not self._refusal:
            path = f"/apis/{self._group}/{served[0]}/{spec['names']['plural']}"
            wait_for(f"start serving {self._crd.name}", lambda: self._server.serves(path))

    def remove(self) -> None:
        if self._path:
            self._server.call("DELETE", self._path)

    def send(self, trial: Trial, made_for: Crd) -> Reply:
        if self._refusal:
            return Reply(0, None, self._refusal)
        version = trial.version
        body: dict[str, Any] = _as_new(trial.sent) | {"apiVersion": f"{self._group}/{version}"}
        namespace = "namespaces/default/" if made_for.spec.get("scope") == "Namespaced" else ""
        body["metadata"].pop("namespace", None)
        plural = quote(made_for.spec["names"].get("plural", ""), safe="")
        path = f"/apis/{self._group}/{quote(version, safe='')}/{namespace}{plural}"
        has_status = self._crd is not None and "status" in self._crd.spec["versions"].get(version, {}).get(
            "subresources", {}
        )
        if not (trial.writes_status and has_status):
            answer = self._server.call("POST", f"{path}?dryRun=All", body)
        else:
            with self._turn:  # Witnesses share a name.
                answer = self._server.call("POST", path, body)
                if answer.code < 300:
                    own = f"{path}/{quote(answer.body['metadata']['name'], safe='')}"
                    answer = self._server.call("PUT", f"{own}/status", answer.body | {"status": body["status"]})
                    self._server.call("DELETE", own)
        if answer.code >= 300:
            return Reply(answer.code, None, self._in_own_words(answer.message, made_for))
        warning = answer.warning.replace("299 - ", "").replace('\\"', "'").replace('"', "")
        return Reply(answer.code, answer.body, self._in_own_words(warning and f"Warning: {warning}"[:1000], made_for))

    def _in_own_words(self, message: str, crd: Crd) -> str:
        return message.replace(self._group, crd.group)


def _as_new(body: dict[str, Any]) -> dict[str, Any]:
    """Without what a cluster added to it."""
    metadata = body.get("metadata")
    kept = (
        {key: value for key, value in metadata.items() if key not in _SERVER_SET} if isinstance(metadata, dict) else {}
    )
    return body | {"metadata": kept}
