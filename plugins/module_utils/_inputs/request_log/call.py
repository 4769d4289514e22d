"""What stays in memory of a request. It holds no text."""

from __future__ import annotations

from dataclasses import dataclass

# The shortest GPU block of any release, so that a trace suits them all.
BLOCK_TOKENS = 16
# Many logs have only whole seconds.
CLOCK_STEP_SECONDS = 1

Marks = tuple[bytes, ...]


@dataclass(frozen=True, slots=True)
class Text:
    """What was measured of a prompt's text, which need not be all that the server got."""

    tokens: int
    # Where its blocks' ids are in the scratch file.
    offset: int
    characters: int
    has_media: bool
    # The length of the last answer in its history.
    quoted_tokens: int | None


@dataclass(eq=False, slots=True)
class Call:
    time: float
    seconds: float | None
    input_tokens: int
    output_tokens: int | None
    output_limit: int | None = None
    # Whether `input_tokens` is the server's count.
    is_counted: bool = True
    cached_tokens: int | None = None
    # Hashes, which never leave the process. 0 if the log has none.
    session: int = 0
    user: int = 0
    text: Text | None = None
    offers: Marks = ()
    # For each earlier turn, latest first; within one, the surest mark first.
    seeks: tuple[Marks, ...] = ()
    parent: Call | None = None
    branches: int = 0
    # Its first blocks are either its parent's, or those of the opening that the whole trace shares.
    kept: int = 0
    shared: int = 0
    # Whether its text tells which blocks come after those.
    has_ids: bool = False

    @property
    def blocks(self) -> int:
        return self.input_tokens // BLOCK_TOKENS

    @property
    def end(self) -> float:
        return self.time + (self.seconds or 0)

    @property
    def pause(self) -> float:
        """Since its parent's answer ended. Negative if the two overlap."""
        return round(self.time - self.parent.end, 3) if self.parent else 0.0
