#!/usr/bin/env python3
"""Finds the last byte of each of rank 0's large messages in a capture of libfabric's tcp provider.

    libfabric.py ROWS.csv CAPTURE

It prints "WIRE_SOURCE WIRE_ERROR_NS COMPLETE_ERROR_NS BYTES" for each. The capture has whole
packets. After a greeting, the stream is a series of frames that each have their size at offset 8.
A message must have 1,000 bytes or more to count, as must its last frame.
"""
import bisect
import csv
import struct
import sys

LEAST_BYTES = 1000


def segments(capture):
    """Yields the instant, connection, sequence number and payload of each TCP segment."""
    at = 24
    while at < len(capture):
        seconds, nanoseconds, length = struct.unpack_from("<III", capture, at)
        packet = capture[at + 16 + 14:at + 16 + length]
        at += 16 + length
        if packet[0] >> 4 != 4:
            continue
        tcp = packet[4 * (packet[0] & 15):]
        payload = tcp[4 * (tcp[12] >> 4):]
        if payload:
            yield seconds * 10**9 + nanoseconds, tcp[:4], int.from_bytes(tcp[4:8], "big"), payload


def longest_stream(capture):
    """Returns its bytes after the greeting, and where and when each new segment ended."""
    streams = {}
    for instant, connection, number, payload in segments(capture):
        if connection not in streams:
            streams[connection] = (number + len(payload), bytearray(), [], [])
            continue
        origin, stream, ends, instants = streams[connection]
        offset = (number - origin) % 2**32
        if offset <= len(stream) < offset + len(payload):
            stream[offset:] = payload
            ends.append(len(stream))
            instants.append(instant)
    return max(streams.values(), key=lambda each: len(each[1]))[1:]


def large_frames(stream):
    """Yields the size and the end of each."""
    at = 0
    while at < len(stream):
        (size,) = struct.unpack_from("<Q", stream, at + 8)
        assert 16 <= size <= len(stream) - at, f"no frame at {at} of {len(stream)}"
        at += size
        if size >= LEAST_BYTES:
            yield size, at


def main():
    with open(sys.argv[2], "rb") as capture:
        stream, ends, instants = longest_stream(capture.read())
    frames = large_frames(stream)
    with open(sys.argv[1], encoding="utf-8") as rows:
        for row in csv.DictReader(rows):
            left = int(row["bytes"])
            if row["rank"] != "0" or row["op"] != "send" or left < LEAST_BYTES:
                continue
            while left > 0:
                size, end = next(frames)
                left -= size
            instant = instants[bisect.bisect_left(ends, end)]
            cells = row["wire_ns"], row["complete_ns"]
            errors = [int(cell) - instant if cell else "none" for cell in cells]
            print(row["wire_source"] or "none", *errors, row["bytes"])
    assert next(frames, None) is None, "the capture has more messages than the rows"


main()
