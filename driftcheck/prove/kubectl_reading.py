"""YAML as kubectl reads it, so that --prove does not confirm a mistake in driftcheck's own reading.

Helm reads the objects that it sends with the same library.
"""

import json
from collections.abc import Iterable
from typing import Any

from driftcheck.normalizer.documents import Chunk, Document, DocumentReader
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.values import json_equal

Body = dict[str, Any]

_DIVIDER = {"apiVersion": "driftcheck.invalid/v1", "kind": "Divider", "metadata": {"name": "divider"}}
_MOST_HALVINGS = 5


class KubectlReading:
    """The objects that kubectl finds in some documents' text. No cluster is asked."""

    def __init__(self, programs: Programs, documents: Iterable[Document]) -> None:
        self._programs = programs
        self._bodies: dict[str, list[Body]] = {}
        self._ours: dict[str, dict[Any, tuple[int, Body]]] = {}
        if texts := list(dict.fromkeys(document.text for document in documents if document.text)):
            self._read(texts, _MOST_HALVINGS)

    def body_of(self, document: Document) -> Body | None:
        """Return the body to send for a document, or None if kubectl does not find that object in its text."""
        theirs = self._bodies.get(document.text, [])
        if not document.text or (len(theirs) == 1 and json_equal(theirs[0], document.body)):
            return document.body
        if document.text not in self._ours:
            found = DocumentReader().chunk(document.file, Chunk(document.text, document.line))
            self._ours[document.text] = {each.within: (index, each.body) for index, each in enumerate(found)}
        ours = self._ours[document.text]
        index, written = ours.get(document.within, (0, {}))
        if not json_equal(written, document.body):
            return document.body  # It was patched or filled in since, so its text no longer says what is sent.
        if len(theirs) != len(ours):
            return None
        return document.body if json_equal(theirs[index], written) else theirs[index]

    def _read(self, texts: list[str], halvings: int) -> None:
        """Read all texts in one run. One that kubectl refuses fails the run, so the halves are then tried."""
        try:
            self._bodies.update(zip(texts, self._run_kubectl(texts), strict=False))
        except ProgramError:
            if halvings and len(texts) > 1:
                self._read(texts[: len(texts) // 2], halvings - 1)
                self._read(texts[len(texts) // 2 :], halvings - 1)

    def _run_kubectl(self, texts: list[str]) -> list[list[Body]]:
        scratch = self._programs.workspace.scratch()
        divider = f"---\n{json.dumps(_DIVIDER)}\n---\n"
        stream = "".join(text.removesuffix("\n") + "\n" + divider for text in texts)
        (scratch / "objects.yaml").write_bytes(f"---\n{stream}".encode())
        (scratch / "kubeconfig").touch()
        # An empty patch is the one local command that changes nothing.
        arguments = ["patch", "--local", "--type=json", "--patch=[]", "--output=json", "--filename=objects.yaml"]
        arguments += ["--show-managed-fields", "--kubeconfig=kubeconfig"]
        output = self._programs.run("kubectl", arguments, directory=scratch)
        groups: list[list[Body]] = [[]]
        for document in DocumentReader().file("kubectl's output", output):
            if document.body == _DIVIDER:
                groups.append([])
            else:
                groups[-1].append(document.body)
        return groups
