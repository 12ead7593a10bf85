"""A GET that also asks cachesync's Bloom filter, in one round trip. Copy it as it is.

It fails open: whatever is wrong with the filter, a key passes. docs/readers.md has the format.
"""

import struct
from typing import Any, NamedTuple

import mmh3
import redis

HEADER = struct.Struct(">4sBBxxIIq")
BUILD_BIT = 128


class Layout(NamedTuple):
    """What a segment's header says."""

    hashes: int
    segments: int
    bits: int
    build: int

    def locate(self, key: str) -> tuple[int, list[int]]:
        """Return a key's segment, and its bit offsets in that segment's string.

        >>> Layout(hashes=4, segments=12, bits=65600, build=1).locate("product:42")
        (0, [20964, 51161, 2564, 29780])
        """
        data = key.encode()
        h = mmh3.hash64(data, signed=False) + mmh3.hash64(data + b"\x01", signed=False)
        spots = [(h[i % 2] + i * h[(2, 3, 3, 2)[i % 4]]) % 2**64 for i in range(self.hashes)]
        return (h[0] >> 32) % self.segments, [HEADER.size * 8 + spot % self.bits for spot in spots]


def parse_header(reply: object) -> Layout | None:
    if not isinstance(reply, bytes) or len(reply) != HEADER.size:
        return None
    magic, version, *fields = HEADER.unpack(reply)
    return Layout(*fields) if (magic, version) == (b"CSBF", 1) and min(fields) > 0 else None


class FilteredCache:
    """Reads one cache's keys. Share one among threads; the client must not decode responses."""

    def __init__(self, client: redis.Redis, name: str, cache: str) -> None:
        """name and cache are the config's name and the cache's name in cachesync.yaml."""
        self._client = client
        self._prefix = f"cachesync:{name}:"
        self._cache = cache
        self._layout: Layout | None = None  # as last seen; each test proves it current

    def get(self, key: str) -> tuple[bytes | None, bool]:
        """Return the key's cached value, if any, and whether its row is known to be absent."""
        layout = self._layout
        pipe = self._client.pipeline(transaction=False)
        pipe.get(key)
        for command in self._commands(key, layout):
            pipe.execute_command(*command)  # type: ignore[no-untyped-call]
        value, *replies = pipe.execute(raise_on_error=False)
        if isinstance(value, Exception):
            raise value
        absent = self._judge(replies, layout)
        return value, absent and value is None

    def _segment_key(self, index: int) -> str:
        return f"{self._prefix}bloom:{{{self._cache}:{index}}}"

    def _commands(self, key: str, layout: Layout | None) -> list[list[str | int]]:
        if layout is None:
            return [["GETRANGE", self._segment_key(0), 0, HEADER.size - 1]]
        index, offsets = layout.locate(key)
        segment = self._segment_key(index)
        read_bits: list[str | int] = ["BITFIELD_RO", segment, "GET", "i64", BUILD_BIT]
        for offset in offsets:
            read_bits += ["GET", "u1", offset]
        admitted = f"{self._prefix}new:{self._cache}:{key}"
        return [["EXISTS", admitted], ["GET", f"{segment}:trust"], read_bits]

    def _judge(self, replies: list[Any], layout: Layout | None) -> bool:
        if layout is None:
            self._layout = parse_header(replies[0])
            return False
        admitted, trust, bits = replies
        if not isinstance(bits, list) or bits[0] != layout.build:
            self._layout = None  # rebuilt or lost
            return False
        return bool(admitted == 0 and trust == b"%d" % layout.build and 0 in bits[1:])
