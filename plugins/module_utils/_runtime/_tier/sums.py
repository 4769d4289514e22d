"""Stands for a file's content in its checksum, since hashing all of it would take longer than reading it."""

from __future__ import annotations

_ROW_WORDS = 512


def sums(content: memoryview) -> bytes:
    """Of each row and each column, with the content as rows of 4 KiB in 64-bit words; and what follows the last row.

    Any damage within one row changes a column's sum, and rows that trade places trade sums. For changes to cancel,
    there must be two in every row and column that has any.
    """
    import numpy

    rows = len(content) // (8 * _ROW_WORDS)
    words = numpy.frombuffer(content, "<u8", rows * _ROW_WORDS).reshape(rows, _ROW_WORDS)
    return b"".join((words.sum(0).tobytes(), words.sum(1).tobytes(), content[words.nbytes :]))
