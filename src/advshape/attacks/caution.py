"""What an attack on fresh draws learns of a detector, which costs too many passes to ask about every draw."""

_QUIET_STEPS, _QUIET_STEPS_ONCE_CAUGHT = 10, 2
_RAISE, _MOST_LEAD = 1.0, 15.0


class Caution:
    """Asks every draw to fool the model by a `lead`, which grows while the detector keeps catching draws that have it.

    The smallest change that works lies close to the decision boundary, and that is just what many detectors notice.
    """

    def __init__(self, room: float) -> None:
        """An alarm that is `room` below zero is quiet."""
        self.lead, self.quiet_until, self._room, self._was_caught = 0.0, 0, room, False

    def observe(self, step: int, alarm: float, lead: float) -> None:
        is_caught = alarm > 0 and lead > self.lead
        # At first it takes two in a row, since one may be a false alarm that no lead would prevent.
        if is_caught and (self._was_caught or self.lead):
            self.lead = min(lead, self.lead + _RAISE, _MOST_LEAD)
        self._was_caught = is_caught
        self.quiet_until = step + (alarm < -self._room) * (_QUIET_STEPS_ONCE_CAUGHT if self.lead else _QUIET_STEPS)
