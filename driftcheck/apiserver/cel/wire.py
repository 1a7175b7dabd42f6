"""Read protobuf's wire format, which is the only form in which the CEL library hands over a tree."""

from __future__ import annotations

_VARINT, _FIXED64, _SIZED = 0, 1, 2


class ProtoMessage:
    """The fields of one protobuf message, by number."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.chunks: dict[int, list[bytes]] = {}
        at = 0
        while at < len(data):
            key, at = _read_varint(data, at)
            field, wire_type = divmod(key, 8)
            if wire_type == _VARINT:
                self.numbers[field], at = _read_varint(data, at)
                continue
            size, at = _read_varint(data, at) if wire_type == _SIZED else (8 if wire_type == _FIXED64 else 4, at)
            self.chunks.setdefault(field, []).append(data[at : at + size])
            at += size

    def raw(self, field: int) -> bytes:
        """Return a field's bytes, which are empty if it is absent."""
        return self.chunks.get(field, [b""])[0]

    def text(self, field: int) -> str:
        """Return a field as text."""
        return self.raw(field).decode(errors="replace")

    def inner(self, field: int) -> ProtoMessage:
        """Return a field as a nested message."""
        return ProtoMessage(self.raw(field))

    def repeated(self, field: int) -> list[ProtoMessage]:
        """Return a repeated field as a list of messages."""
        return [ProtoMessage(chunk) for chunk in self.chunks.get(field, ())]

    def packed(self, field: int) -> list[int]:
        """Return a packed field as a list of integers."""
        data, at, found = self.raw(field), 0, []
        while at < len(data):
            number, at = _read_varint(data, at)
            found.append(number)
        return found


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Read a variable-length integer, and return it with the position after it."""
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1
