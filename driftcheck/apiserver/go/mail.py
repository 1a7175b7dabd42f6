"""net/mail's ParseAddress, as a pattern: an address alone, after a name, or as the only one in a group."""

import re

from driftcheck.apiserver.go import as_predicate, net

_SPACE = r"[ \t]*+"
_ATOM = r"""[^\x00-\x20\x7f()<>\[\]:;@\\,".]++"""
_DOTTED = rf"{_ATOM}(?>\.{_ATOM})*+(?!\.)"
_IN_QUOTES = r'(?>[^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])'
_IN_COMMENT = r"[^()\\]|\\."
_COMMENT = rf"\((?>{_IN_COMMENT}|\((?>{_IN_COMMENT}|\((?>{_IN_COMMENT})*+\))*+\))*+\)"
_COMMENTS = rf"{_SPACE}(?>{_COMMENT}{_SPACE})*+"
_BARE = rf'{_SPACE}(?:{_DOTTED}|"{_IN_QUOTES}++")@{_SPACE}(?:{_DOTTED}|\[([0-9a-fA-F:.]++)\])'
_NAME = rf'(?>(?:(?>{_ATOM}|\.)++|"{_IN_QUOTES}*+"){_COMMENTS})++'
_MAILBOX = rf"(?:{_BARE}|{_SPACE}(?:{_NAME})?<{_BARE}>){_COMMENTS}"


def is_address(text: str) -> bool:
    """Tell whether Go accepts the text as one email address."""
    found = re.fullmatch(rf"{_MAILBOX}|{_SPACE}{_NAME}:{_MAILBOX};{_COMMENTS}", text, re.S)
    return found is not None and all(map(as_predicate(net.parse_address), filter(None, found.groups())))
