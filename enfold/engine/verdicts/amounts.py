"""Amounts with a comparison, such as "5+ years" or "under 900 euros", as ranges of numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import regex

from enfold.engine.matching.text.language import ENGLISH
from enfold.engine.matching.text.numbers import UNITS, number_form
from enfold.schema.verdicts import Verdict

_STRICT = 1e-9  # of a bound, by which "more than" lies past it
_NUMBER = r"\d+(?:[.,]\d+)*"
_SCALE = r"(?:k\b|\ ?(?:million|1000000)\b)"
_AMOUNT = regex.compile(
    rf"""(?ix)
    (?: (?: (?P<least>at\ least|(?:a\ )?min(?:imum|\.)?(?:\ of)?|not?\ (?:less|fewer)\ than|>=|≥)
          | (?P<most>at\ most|up\ to|within|(?:a\ )?max(?:imum|\.)?(?:\ of)?|not?\ more\ than|<=|≤)
          | (?P<above>(?:more|greater|higher|longer|larger)\ than|over|above|exceeding|>)
          | (?P<below>(?:less|fewer|lower|shorter|cheaper|smaller)\ than|under|below|<)
          | (?P<between>between) )\ ? )?
    (?P<currency>[$€£]\ ?|\b(?:eur|usd|gbp)\ ?|(?<![\w.,/:]))
    (?P<low>{_NUMBER})(?P<low_scale>{_SCALE})?
    (?: \ ?(?:[-–]|to|(?(between)and|(?!)))\ ?[$€£]?(?P<high>{_NUMBER})(?P<high_scale>{_SCALE})? )?
    (?P<least>\ ?\+|\ or\ more)?
    (?: [\ -]?(?P<unit>[%$€£]|(?!(?:of|in|at|an?|and|or|per|for|to)\b)\p{{L}}+) )?
    (?: (?P<least>\ (?:or\ (?:more|longer|above)|minimum)\b|\+)
      | (?P<most>\ (?:or\ (?:less|fewer|under|below)|maximum)\b) )?
    (?= \ (?:an?|per)\ (?P<period>hour|day|week|month|year)\b | \ (?P<next>\p{{L}}+) | )
    """
)
# Bases that convert well enough for a comparison, though not for equality.
_NEAR_ENOUGH = {"month": ("day", 30), "inch": ("m", 0.0254), "oz": ("g", 28.35)}


class Amount(NamedTuple):
    least: float
    most: float
    measure: str  # a unit's base, or the stem of what is counted, or nothing
    counted: str  # the stem of the word after that, as in "3 double bedrooms"
    period: str | None  # as in "900 euros a month"
    start: int
    end: int

    def measures_as(self, wanted: "Amount") -> bool:
        is_same_period = not (self.period and wanted.period) or self.period == wanted.period
        is_money = wanted.measure in ("$", "€", "£") and not self.measure  # "Rent: 750"
        return is_same_period and (is_money or wanted.measure in (self.measure, self.counted))

    def verdict_on(self, wanted: "Amount") -> Verdict:
        """ "Over 2 years" neither meets "5+ years" nor contradicts it."""
        if wanted.least <= self.least and self.most <= wanted.most:
            return "met"
        is_apart = self.most < wanted.least or self.least > wanted.most
        return "contradicted" if is_apart else "not_stated"


def in_digits(text: str) -> str:
    """Amounts are found in this form of a text, and their offsets are its own."""
    return ENGLISH.normalised(text)


def _value(written: str, scale: str | None) -> float:
    return float(number_form(written, True)) * (1 if not scale else 1e3 if scale in "kK" else 1e6)


def _measure(name: str) -> tuple[str, float]:
    if (unit := UNITS.get(name)) is None:
        return ENGLISH.stem(name), 1
    base, size = _NEAR_ENOUGH.get(unit.base, (unit.base, 1))
    return base, float(unit.size) * size


def amounts_in(text: str) -> Iterator[Amount]:
    for found in _AMOUNT.finditer(text):
        currency, unit = found["currency"].strip().lower(), (found["unit"] or "").lower()
        measure, size = _measure(currency or unit)
        try:
            least = size * _value(found["low"], found["low_scale"] or found["high_scale"])
            most = size * _value(found["high"], found["high_scale"]) if found["high"] else least
        except ValueError:  # It only looks like a number, as 2.7.1 does.
            continue
        if found["least"] or found["above"]:
            least, most = least * (1 + _STRICT * bool(found["above"])), math.inf
        elif found["most"] or found["below"]:
            least, most = -math.inf, most * (1 - _STRICT * bool(found["below"]))
        end = found.start("unit") if currency and unit else found.end()
        counted = "?" if unit in UNITS else ENGLISH.stem(found["next"] or "?")
        yield Amount(least, most, measure, counted.lower(), found["period"], found.start(), end)


def comparison_in(point: str) -> Amount | None:
    """The point's one amount that is a range. A point with several is left to the model."""
    ranges = [amount for amount in amounts_in(point) if amount.least < amount.most]
    return ranges[0] if len(ranges) == 1 else None
