"""Compile and match a schema's patterns with RE2, as Go's regexp package reads them."""

import re
from functools import lru_cache
from typing import Any

# Since 1.25, Go knows each category by its long name too, in any case.
_CATEGORIES = (
    "L:Letter Lu:UppercaseLetter Ll:LowercaseLetter Lt:TitlecaseLetter Lm:ModifierLetter Lo:OtherLetter M:Mark "
    "M:CombiningMark Mn:NonspacingMark Mc:SpacingMark Me:EnclosingMark N:Number Nd:DecimalNumber Nd:Digit "
    "Nl:LetterNumber No:OtherNumber P:Punctuation P:Punct Pc:ConnectorPunctuation Pd:DashPunctuation "
    "Ps:OpenPunctuation Pe:ClosePunctuation Pi:InitialPunctuation Pf:FinalPunctuation Po:OtherPunctuation S:Symbol "
    "Sm:MathSymbol Sc:CurrencySymbol Sk:ModifierSymbol So:OtherSymbol Z:Separator Zs:SpaceSeparator Zl:LineSeparator "
    "Zp:ParagraphSeparator C:Other Cc:Control Cc:Cntrl Cf:Format Cs:Surrogate Co:PrivateUse"
)
_SHORT_NAMES = {long.lower(): short for short, long in (entry.split(":") for entry in _CATEGORIES.split())}
_CASED, _ASSIGNED = r"\p{Lu}\p{Ll}\p{Lt}", r"\pL\pM\pN\pP\pS\pZ\pC"
# For the classes that RE2 lacks: what they hold, and what they do not, as the inside of a [...].
_SPELLED_OUT = {
    "ascii": ("[:ascii:]", "[:^ascii:]"),
    **dict.fromkeys(("lc", "casedletter"), (_CASED, r"\PL\p{Lm}\p{Lo}")),
    "assigned": (_ASSIGNED, r"\x{10FFFF}"),
    **dict.fromkeys(("cn", "unassigned"), (r"\x{10FFFF}", _ASSIGNED)),
}
_QUOTED, _CLASS = r"\\Q.*?(?:\\E|\Z)", r"\\([pP])(?:\{(\^?)([^}]{0,40})\}|(\w))"
_BRACKETS = r"\[\^?\]?(?>\[:\^?\w+:\]|\\.|[^\]\\])*+\]"


def translate_for_re2(pattern: str) -> str:
    """Rewrite the pattern's Unicode classes with the names that RE2 knows."""

    def spelled(found: re.Match[str], wrapping: str = "[{}]") -> str:
        if found[0].startswith("["):
            return re.sub(rf"{_CLASS}|\\.", lambda inner: spelled(inner, "{}"), found[0])
        if not found[1]:
            return found[0]
        written, is_negated = found[3] or found[4] or "", (found[1] == "P") != bool(found[2])
        name = re.sub(r"[-_ ]", "", written).lower()
        if name in _SPELLED_OUT:
            return wrapping.format(_SPELLED_OUT[name][is_negated])
        return rf"\{'P' if is_negated else 'p'}{{{_SHORT_NAMES.get(name, written.title())}}}"

    if r"\p" not in pattern.lower():
        return pattern
    return re.sub(rf"{_QUOTED}|{_CLASS}|\\.|{_BRACKETS}", spelled, pattern, flags=re.S)


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> Any:
    """Return the compiled pattern or, if it does not compile, RE2's error as text."""
    import re2  # noqa: PLC0415

    if re.search(r"(?<!\\)(\\\\)*\\C", pattern) and r"\Q" not in pattern:
        return r"invalid escape sequence: \C"  # The one construct of RE2 that Go lacks.
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 64 << 20
    try:
        return re2.compile(translate_for_re2(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        return reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)


def find_error(pattern: str) -> str | None:
    """Return why the server refuses the pattern, or None. Go has more room for large ones than RE2 has here."""
    regex = compile_pattern(pattern)
    return regex if isinstance(regex, str) and "too large" not in regex else None


def matches(pattern: str, text: str) -> bool:
    """Tell whether the pattern is found in the text. One that does not compile matches all: the linter reports it."""
    regex = compile_pattern(pattern)
    return isinstance(regex, str) or regex.search(text) is not None
