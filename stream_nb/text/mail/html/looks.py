"""How an element looks, as far as that decides whether its text can be read."""

from typing import NamedTuple

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""

SCREEN_WIDTH = 800
"""The width of the reader's screen. All lengths are in pixels."""
USUAL_SIZE = 16.0
_TINY_SIZE = 1.5
FAINT = 0.07
"""Text is not legible if no channel of its colour differs from the background's by more."""
_FAR = 490
"""Text moved so many pixels up or left, or six times as many down or right, is off screen."""


class Look(NamedTuple):
    """What an element passes on to those within it. A colour of None is not known."""

    is_removed: bool = False
    """Nothing within it is shown, whatever its own style."""
    is_invisible: bool = False
    size: float = USUAL_SIZE
    indent: float = 0.0
    shift: float = 0.0
    """How far it is moved to the right and down, both added up."""
    colour: Colour | None = (0.0, 0.0, 0.0, 1.0)
    background: Colour | None = (1.0, 1.0, 1.0, 1.0)

    def is_legible(self) -> bool:
        """Say whether text that looks like this can be read."""
        if self.is_removed or self.is_invisible or self.size < _TINY_SIZE:
            return False
        if not -_FAR < self.shift + min(self.indent, 0) < 6 * _FAR:
            return False
        if self.colour is None:
            return True
        channels = zip(self.colour[:3], self.background or (), strict=False)
        contrast = max((abs(front - back) for front, back in channels), default=1.0)
        return contrast * self.colour[3] > FAINT
