"""CRC-32C for hosts without the `crc32c` package, where kafka-python's loop over each byte would cost the most CPU."""

from __future__ import annotations

from functools import cache

from shippers.kafka_internals import bytewise_crc32c

_POLYNOMIAL = 0x11EDC6F41
_ONES = 0xFFFFFFFF


@cache
def _power(exponent: int) -> int:
    """x ** exponent modulo the polynomial."""
    if exponent < 32:
        return 1 << exponent
    value = int("0".join(f"{_power(exponent // 2):b}"), 2) << exponent % 2  # squaring spreads the bits out
    while value >> 32:
        value ^= _POLYNOMIAL << value.bit_length() - 33
    return value


def crc32c(data: bytes | memoryview) -> int:
    """Folds the front of the message onto the rest, as one big integer, which leaves the checksum as it was."""
    length = len(data)
    if length < 64:
        return bytewise_crc32c(data)
    message = int.from_bytes(data, "little") ^ _ONES
    while length >= 64:
        front_bytes = 1 << (length - 4).bit_length() - 2
        front = message & (1 << 8 * front_bytes) - 1
        message >>= 8 * front_bytes
        factor = _power(8 * front_bytes + 32)
        for degree in range(32):
            if factor >> degree & 1:
                message ^= front << 32 - degree
        length -= front_bytes
    return bytewise_crc32c((message ^ _ONES).to_bytes(length, "little"))
