"""What a conversation remembers: the voice, and its latest lines, on the backbone's cache."""

from collections import deque
from collections.abc import Generator

import torch
from torch import Tensor

from studio.core.events import Progress
from studio.engines.context import DecoderContext
from studio.families.moss_realtime.parts import Parts
from studio.families.moss_realtime.prompt import CODEBOOKS
from studio.families.moss_realtime.voices import ROWS_A_PASS

# Rows of earlier lines, at 12.5 a second. Past the first number, the oldest are forgotten down to the second.
MAX_ROWS, REMEMBERED_ROWS = 3000, 750
MIN_BORROWED, MAX_BORROWED = 12, 125  # frames of its own first speech that stand in for a recording


class Memory:
    def __init__(self, parts: Parts, cloned: Tensor | None) -> None:
        self._parts, self._cloned = parts, cloned
        self._borrowed = torch.empty(0, CODEBOOKS, dtype=torch.long)
        self.lines = deque[Tensor]()  # the rows of each, from its opening on
        self._context: DecoderContext | None = None
        self._prefix_rows = 0

    @property
    def voice(self) -> Tensor | None:
        if self._cloned is not None:
            return self._cloned
        return self._borrowed if len(self._borrowed) else None

    def keep(self, rows: Tensor, frames: Tensor) -> None:
        """The context has read these rows, and the line is over."""
        self.lines.append(rows)
        self._borrow(frames)

    def drop(self, frames: Tensor) -> None:
        """An interrupted line leaves at most its voice: the model has read ahead, and might say the rest later."""
        if self.voice is None and not self.lines and len(frames) < MIN_BORROWED:
            return
        self._borrow(frames)
        if self._cloned is None and not self.lines:
            self._context = None

    def recalled(self) -> Generator[Progress, None, DecoderContext]:
        """A context that holds the voice and the remembered lines, and nothing else."""
        if self._rows() > MAX_ROWS:
            self._context = None
            while self._rows() > REMEMBERED_ROWS:
                self.lines.popleft()
        if self._context is None:
            prefix = self._parts.prompter.prefix(self.voice)
            context = yield from self._parts.voices.after(prefix)
            for rows in torch.cat([*self.lines]).split(ROWS_A_PASS) if self.lines else ():
                yield Progress("speak", "Recalling the latest turns")
                self._parts.model.read(context, rows[None])
            self._context, self._prefix_rows = context, len(prefix)
        self._context.rewind(self._prefix_rows + self._rows())
        return self._context

    def _borrow(self, frames: Tensor) -> None:
        self._borrowed = torch.cat([self._borrowed, frames])[:MAX_BORROWED]

    def _rows(self) -> int:
        return sum(map(len, self.lines))
