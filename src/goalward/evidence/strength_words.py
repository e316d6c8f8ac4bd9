"""A verdict's strength in words, for every view and for the proof's summary."""

from goalward.policy.strength import Strength
from goalward.text import count


def strength_words(strength: Strength) -> str:
    """Such as "2 of 3 functions noticed, 1 example passed". With nothing to tell, there are none."""
    parts = []
    if functions := strength.noticed + strength.unnoticed + strength.not_tried:
        parts.append(f"{strength.noticed:,} of {count(functions, 'function')} noticed")
    if strength.examples:
        parts.append(f"{count(strength.examples, 'example')} passed")
    if strength.disputes:
        parts.append(count(strength.disputes, "dispute"))
    return ", ".join(parts)
