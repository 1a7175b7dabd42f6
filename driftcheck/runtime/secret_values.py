"""The one place that knows which of a run's values are secret.

Whatever reads a secret adds it to `runtime.secrets`, and whatever leaves the run goes through `hide`. A message
should still name a key instead of quoting its value: this is for what comes back from a chart's templates, which can
put a value anywhere.
"""

import contextlib
import dataclasses
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar, cast

from driftcheck.errors import CheckError, join_names
from driftcheck.model import Finding, Location, Result
from driftcheck.runtime.masking import ValueIndex, find_words, has_word, is_ordinary, lowercase_words, replace_spans

T = TypeVar("T")
ReadTexts = Callable[[], Iterable[bytes]]

_SWITCHES = ("", "true", "false", "null", "~")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'|`[^`]*`""")
_SHORTEST_DERIVED_WORD = 5
_SHORTEST_ENCODED_WORD = 8
_FIELDS_WITHOUT_VALUES = frozenset(
    {"rule", "severity", "effect", "proof", "status", "command", "fail_on", "what", "id", "outcome"}
    | {"version", "kube_version", "digest"}
)


class _Render(NamedTuple):
    given: Callable[[], str]
    output: Callable[[], str]


class SecretValues:
    """The secret values of a run, and the texts that tell a secret from a word that anybody can read."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._files: set[bytes] = set()
        self._settings: dict[str, str] = {}
        self._public: list[Callable[[], str]] = []
        self._renders: list[_Render] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, values: Iterable[tuple[str, str]], *, file: bytes | None = None) -> None:
        """Add secret values, each as a key and a text. Switches such as `true` are not secret.

        `file` is the file that they were read from. It does not count as public even if it lies inside a chart.
        """
        self._values.update({value: key for key, value in values if value.strip().lower() not in _SWITCHES})
        if file:
            self._files.add(file)

    def add_setting(self, setting: str, values: list[tuple[str, str]]) -> None:
        """Add the values of one `--set`. A command that repeats it is left with its first key alone."""
        self.add(values)
        if any(value in self._values for _, value in values):
            self._settings[setting] = values[0][0]

    def add_public(self, read: ReadTexts) -> None:
        """Add files that are no secret, such as a chart's. A word that they have is not hidden."""
        if self:
            self._public.append(_read_once(lambda: (data for data in read() if data not in self._files)))

    def add_render(self, given: Iterable[bytes], output: Callable[[], bytes]) -> None:
        """Add a chart's render. If it was given a secret, any word that it makes up may be derived from that."""
        if self:
            texts = tuple(given)
            self._renders.append(_Render(_read_once(lambda: texts), _read_once(lambda: [output()])))

    def hide(self, shown: T, *, keeps_flags: bool = False) -> T:
        """Copy a text, a report or a part of one, with the name of its key in place of each secret value.

        With `keeps_flags`, which is for a terminal, a command still repeats the reader's own `--set`.
        """
        return cast(T, self._search(keeps_flags).hide(shown)) if self else shown

    def hide_in_program_output(self, text: str) -> str:
        """Hide the secret values in what another program said, where one can stand anywhere and unquoted."""
        return self._search().hide_in_program_output(text) if self else text

    def _search(self, keeps_flags: bool = False) -> "_Search":
        settings = {setting: setting if keeps_flags else key for setting, key in self._settings.items()}
        return _Search(dict(self._values), settings, list(self._public), list(self._renders))


class _Search:
    """One pass over something that is about to be shown."""

    def __init__(
        self, values: dict[str, str], settings: dict[str, str], public: list[Callable[[], str]], renders: list[_Render]
    ) -> None:
        self._values, self._settings, self._renders = values, settings, renders
        self._index = ValueIndex((key, value) for value, key in values.items())
        self._is_public_word = cache(lambda word: any(has_word(read(), word.lower()) for read in public))
        self._is_in_public = cache(lambda text: any(text.lower() in read() for read in public))
        self._key_of = cache(self._find_key)
        self._flags = {f"--set {shlex.quote(setting)}": setting for setting in sorted(settings, key=len, reverse=True)}
        self._shortened_keys: list[str] = []

    def hide(self, shown: Any, data_words: Collection[str] = ()) -> Any:
        """Copy `shown` without its secrets. `data_words` are the words in the data of the finding that it is in."""
        if isinstance(shown, str):
            return self._hide_in_text(shown, data_words)
        if isinstance(shown, Result):
            return self._hide_in_result(shown)
        if isinstance(shown, Finding):
            data = [shown.crd, shown.path, shown.object, shown.reference, shown.candidate]
            data += [shown.witness, shown.stored_witness]
            data_words = {word for text in _texts_in(data) for word in lowercase_words(text)}
        if dataclasses.is_dataclass(shown) and not isinstance(shown, type | Location):
            return self._hide_in_fields(shown, data_words)
        if isinstance(shown, dict):
            return {self.hide(key, data_words): self.hide(value, data_words) for key, value in shown.items()}
        if isinstance(shown, list | tuple):
            items = [self.hide(item, data_words) for item in shown]
            return getattr(shown, "_make", type(shown))(items)
        if data_words and type(shown) in (int, float):
            hidden = self._hide_in_text(str(shown), data_words)
            return shown if hidden == str(shown) else hidden
        return shown

    def _hide_in_result(self, result: Result) -> Result:
        self._shortened_keys.clear()
        hidden: Result = self._hide_in_fields(result, ())
        if not self._shortened_keys:
            return hidden
        flags = join_names(f"--set {key}" for key in dict.fromkeys(self._shortened_keys))
        note = f"The commands leave out values that may be secret. Before you run one, complete {flags} as you gave it."
        return dataclasses.replace(hidden, notes=(*hidden.notes, note))

    def _hide_in_fields(self, instance: Any, data_words: Collection[str]) -> Any:
        changes = {}
        for field in dataclasses.fields(instance):
            value = getattr(instance, field.name)
            if not (field.name in _FIELDS_WITHOUT_VALUES and isinstance(value, str)):
                changes[field.name] = self.hide(value, data_words)
        return dataclasses.replace(instance, **changes)

    def _show_setting(self, setting: str) -> str:
        """Give a `--set` as a command may show it. helm refuses a bare key, so nothing runs with a wrong value."""
        if self._settings[setting] != setting:
            self._shortened_keys.append(self._settings[setting])
        return self._settings[setting]

    def _hide_in_text(self, text: str, data_words: Collection[str]) -> str:
        if text in self._settings:
            return self._show_setting(text)
        for flag, setting in self._flags.items():
            if flag in text:
                shown = f"--set {shlex.quote(self._show_setting(setting))}"
                return shown.join(self._hide_in_text(part, data_words) for part in text.split(flag))
        quoted = {word for match in _QUOTED.finditer(text) for word in lowercase_words(match[0])}

        def key_of(word: re.Match[str]) -> str | None:
            # Our own sentences have ordinary words too. One is a value only where it is quoted, or names something.
            is_name = word[0].isalpha() and text.endswith("/", 0, word.start())
            is_value = word[0].lower() in quoted or word[0].lower() in data_words or is_name
            return self._key_of(word[0]) if is_value or not is_ordinary(word[0]) else None

        return self._replace(text, key_of)

    def hide_in_program_output(self, text: str) -> str:
        def key_of(word: re.Match[str]) -> str | None:
            is_position = word[0].isdecimal() and text.endswith((":", "line "), 0, word.start())
            if is_position and is_ordinary(word[0]):
                return None
            key = self._index.key_of(word[0])
            if key is not None:
                return None if self._is_public_word(word[0]) else key
            return "" if _looks_encoded(word[0]) and not self._is_in_public(word[0]) else None

        return self._replace(text, key_of)

    def _replace(self, text: str, key_of: Callable[[re.Match[str]], str | None]) -> str:
        words = find_words(text)
        spans = [*self._index.find_phrases(text, self._is_in_public)]
        spans += self._index.widen(words, list(map(key_of, words)))
        return replace_spans(text, spans) if spans else text

    def _find_key(self, word: str) -> str | None:
        """Give the key of the secret that a word shows, nothing for one that a template derived, or else None."""
        lowercase, key = word.lower(), self._index.key_of(word)
        if key is not None:
            can_be_shown = not is_ordinary(word) or any(lowercase in each.output() for each in self._secret_renders)
            return key if can_be_shown and not self._is_public_word(word) else None
        if is_ordinary(word) or len(word) < _SHORTEST_DERIVED_WORD:
            return None
        is_made_up = any(lowercase in each.output() and lowercase not in each.given() for each in self._secret_renders)
        return "" if is_made_up and not self._is_in_public(word) else None

    @cached_property
    def _secret_renders(self) -> list[_Render]:
        """The renders that were given one of the secret values."""
        values = [set(lowercase_words(value)) for value in self._values]
        given = ((render, set(lowercase_words(render.given()))) for render in self._renders)
        return [render for render, words in given if any(value <= words for value in values)]


def _read_once(read: ReadTexts) -> Callable[[], str]:
    """Join files into one lowercase text when it is first needed. Most runs never need it."""

    @cache
    def text() -> str:
        with contextlib.suppress(CheckError):  # The check itself reports what cannot be read or rendered.
            return b"\n".join(read()).decode(errors="replace").lower()
        return ""

    return text


def _looks_encoded(word: str) -> bool:
    """Say whether a word is like base64 or a hash, and unlike an identifier such as `v1beta1` or `toYaml`."""
    oddities = re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]{2}", word)
    return len(word) >= _SHORTEST_ENCODED_WORD and len(oddities) > 1


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from _texts_in([*data, *data.values()])
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _texts_in(item)
    elif data is not None:
        yield str(data)
