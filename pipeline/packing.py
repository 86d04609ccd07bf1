"""Keeps what a step seldom needs as a few hundred bytes, in memory and in its saved state."""

import sys
from typing import Generic, TypeVar

import msgspec

from pipeline.state import Table

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Packer", "zstd"]

_MAX_SAMPLE = 16 << 10

V = TypeVar("V")


class Packer(Generic[V]):
    """Values of one kind are much alike, so each is compressed against the first, which `samples` keeps for good."""

    def __init__(self, samples: Table[bytes], value_type: type[V]) -> None:
        self._samples = samples
        self._encode, self._decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(value_type).decode
        self._codecs: dict[str, tuple[zstd.ZstdCompressor, zstd.ZstdDict]] = {}

    def pack(self, kind: str, value: V) -> bytes:
        data = self._encode(value)
        if kind not in self._samples:
            self._samples.put(kind, data[:_MAX_SAMPLE].ljust(8))
        return self._codec(kind)[0].compress(data, zstd.ZstdCompressor.FLUSH_FRAME)

    def unpack(self, kind: str, data: bytes) -> V:
        return self._decode(zstd.decompress(data, self._codec(kind)[1]))

    def _codec(self, kind: str) -> tuple[zstd.ZstdCompressor, zstd.ZstdDict]:
        if kind not in self._codecs:
            sample = zstd.ZstdDict(self._samples[kind], is_raw=True)
            self._codecs[kind] = zstd.ZstdCompressor(1, zstd_dict=sample.as_digested_dict), sample
        return self._codecs[kind]
