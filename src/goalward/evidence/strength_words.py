"""A verdict's strength in words, for every view and for the proof's summary."""

from goalward.policy.strength import Strength
from goalward.text import count


def strength_words(strength: Strength) -> str:
    """Such as "tests notice 2 of 3 functions, 1 example passed". With nothing to tell, there are none."""
    parts = []
    if tried := strength.noticed + strength.unnoticed:
        parts.append(f"tests notice {strength.noticed:,} of {count(tried, 'function')}")
    if strength.not_tried:
        parts.append(f"{count(strength.not_tried, 'function')} may be untested")
    if strength.examples:
        parts.append(f"{count(strength.examples, 'example')} passed")
    if strength.disputes:
        parts.append(count(strength.disputes, "dispute"))
    return ", ".join(parts)
