"""Amounts with a comparison, such as "5+ years" or "under 900 euros", as ranges of numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import regex

from enfold.engine.matching.text.language import ENGLISH
from enfold.engine.matching.text.numbers import UNITS, number_form
from enfold.schema.verdicts import Verdict

_STRICT = 1e-9  # of a bound, by which "more than" lies past it
_ALMOST = 0.8  # of a number, from which on an amount is almost that
_MONEY = ("$", "€", "£")
_NUMBER = r"(?:(?<!\S)-(?=[\d.]+\ ?(?:°|degree)))?\d+(?:[.,]\d+)*"
_SCALE = r"(?:k|(?<=[$€£]\ ?[\d.,]+)(?:mn?|bn?)|\ ?(?:[mb]illion|1000000(?:000)?))\b"
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}
_AMOUNT = regex.compile(
    rf"""(?ix)
    (?: (?: (?P<least>at\ least|(?:a\ )?min(?:imum|\.)?(?:\ of)?|>=|≥)
          | (?P<most>at\ most|up\ to|(?P<within>within)|(?:a\ )?max(?:imum|\.)?(?:\ of)?|<=|≤)
          | (?P<negated>\b(?:(?:must|shall|should|may|does|do)\ )?(?:no|not|cannot|never)
                \ (?:be\ |to\ )?)?
            (?: (?P<above>(?:more|greater|higher|longer|larger|later|older)\ than
                    |\bover|above|exceed(?:s|ing)?|in\ excess\ of|>)
              | (?P<below>(?:less|fewer|lower|shorter|cheaper|smaller|earlier|younger)\ than
                    |\bunder|below|<) )
          | (?P<almost>almost|nearly)
          | (?P<between>between) )\ ? )?
    (?P<currency>[$€£]\ ?|\b(?:eur|usd|gbp)\ ?|(?<![\w.,/:]))
    (?P<low>{_NUMBER})(?P<low_scale>{_SCALE})?
    (?: \ ?(?:[-–]|to|(?(between)and|(?!)))\ ?[$€£]?(?P<high>{_NUMBER})(?P<high_scale>{_SCALE})? )?
    (?P<least>\ ?\+|\ or\ more)?
    (?: \ (?:(?P<working>business|working)|calendar)(?=\ days?\b) )?
    (?: [\ -]?(?P<unit>[%$€£]|(?!(?:of|in|at|an?|and|or|per|for|to)\b)\p{{L}}+) )?
    (?: (?P<least>\ (?:or\ (?:more|longer|above)|minimum)\b|\+)
      | (?P<most>\ (?:or\ (?:less|fewer|under|below)|maximum)\b) )?
    (?= \ (?P<next>\p{{L}}+) | )
    """
)
_PERIOD_AFTER = regex.compile(
    r"(?i)(?:\ (?:an?|per|each)\ |\ ?/\ ?)(hour|hr|day|week|wk|month|mo|year|yr|annum)\b"
    r"|\ (hourly|daily|weekly|monthly|yearly|annually|pcm)\b"
)
_PERIOD_BEFORE = regex.compile(
    r"(?ir)\b(hourly|daily|weekly|monthly|yearly|annual)\b[^\d,;]{0,30}$"
)
_PERIODS = {"h": "hour", "d": "day", "w": "week", "m": "month", "p": "month"}  # by first letter
_IN_A_YEAR = {"week": 52, "month": 12, "year": 1}  # Nothing says how many hours or days are paid.
_LABEL = regex.compile(r"(?r)(\p{L}+):\ ?$")
_YEARS = regex.compile(r"(?:19|20)\d\d ?(?:[-–]|to) ?(?:19|20)\d\d")
_YEARS_OF = regex.compile(r"(?i)(?<=\b(?:years?|yrs?))'?\ (?:of\b|(?:\w+\ )?experience)")
_REPEATED = regex.compile(r"\b(\d+) \(\1\)")  # Contracts write "thirty (30) days".
_GROUPED = r"[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d\d?)?(?![.,]?\d)"
_GROUPED_MONEY = regex.compile(
    rf"(?i)(?<=(?:[$€£]|\beur) ?){_GROUPED}(?!{_SCALE})|(?<![\w.,]){_GROUPED}(?= ?(?:[$€£]|eur))"
)
# Bases that convert well enough for a comparison, though not for equality.
_NEAR_ENOUGH = {"month": ("day", 30), "inch": ("m", 0.0254), "oz": ("g", 28.35)}


class Amount(NamedTuple):
    least: float
    most: float
    measure: str  # a unit's base, or the stem of what is counted, or nothing
    counted: str  # the stem of its label, or of the next word, as in "3 double bedrooms"
    period: str | None  # as in "900 euros a month"
    start: int
    end: int
    label: str = ""  # "Bedrooms", of "Bedrooms: 3"

    def _factor(self, wanted: "Amount") -> float | None:
        """Turns it into an amount for the wanted period, if that can be done."""
        if not (self.period and wanted.period) or self.period == wanted.period:
            return 1
        if self.period in _IN_A_YEAR and wanted.period in _IN_A_YEAR:
            return _IN_A_YEAR[self.period] / _IN_A_YEAR[wanted.period]
        return None

    def measures_as(self, wanted: "Amount") -> bool:
        measures = {self.measure, wanted.measure}
        is_money = "" in measures and not measures.isdisjoint(_MONEY)  # "Rent: 750", "over 60k"
        is_alike = is_money or wanted.measure in (self.measure, self.counted)
        return is_alike and self._factor(wanted) is not None

    def verdict_on(self, wanted: "Amount") -> Verdict:
        """ "Over 2 years" neither meets "5+ years" nor contradicts it."""
        least, most = (bound * (self._factor(wanted) or 1) for bound in (self.least, self.most))
        if wanted.least <= least and most <= wanted.most:
            return "met"
        return "contradicted" if most < wanted.least or least > wanted.most else "not_stated"


def in_digits(text: str) -> str:
    """Amounts are found in this form of a text, and their offsets are its own."""
    text = _REPEATED.sub(r"\1", ENGLISH.normalised(text))
    return _GROUPED_MONEY.sub(lambda money: regex.sub(r"[. ']", "", money[0]), text)


def _value(written: str, scale: str | None) -> float:
    scale = (scale or "1").strip().lower()
    return float(number_form(written, True)) * (_SCALES.get(scale[0]) or float(scale))


def _period(text: str, start: int, end: int) -> tuple[str | None, int]:
    """What the amount is for, and where the amount ends with it."""
    if not (said := _PERIOD_AFTER.match(text, end) or _PERIOD_BEFORE.match(text, 0, start)):
        return None, end
    return _PERIODS.get(said[said.lastindex or 0][0].lower(), "year"), max(end, said.end())


def _compared(found: regex.Match[str], least: float, most: float) -> tuple[float, float]:
    """The range that the words around the numbers make of them."""
    is_negated = bool(found["negated"])
    if found["least"] or found["below" if is_negated else "above"]:
        is_strict = found["above"] and not is_negated
        return least + _STRICT * (abs(least) or 1) * bool(is_strict), math.inf
    below = most - _STRICT * (abs(most) or 1)
    if found["most"] or found["above" if is_negated else "below"]:
        return -math.inf, below if found["below"] and not is_negated else most
    return (least * _ALMOST, below) if found["almost"] else (least, most)


def _measure(name: str) -> tuple[str, float]:
    if (unit := UNITS.get(name)) is None:
        return ENGLISH.stem(name), 1
    base, size = _NEAR_ENOUGH.get(unit.base, (unit.base, 1))
    return base, float(unit.size) * size


def amounts_in(text: str, is_point: bool = False) -> Iterator[Amount]:
    """In a point "within 30 days" is a range. In a text it sets a term of just that length."""
    for found in _AMOUNT.finditer(text):
        currency, unit = found["currency"].strip().lower(), (found["unit"] or "").lower()
        measure, size = _measure(currency or unit)
        size *= 7 / 5 if found["working"] else 1
        try:
            least = size * _value(found["low"], found["low_scale"] or found["high_scale"])
            most = size * _value(found["high"], found["high_scale"]) if found["high"] else least
        except ValueError:  # It only looks like a number, as 2.7.1 does.
            continue
        start, end = found.start(), found.start("unit") if currency and unit else found.end()
        if not currency and unit not in UNITS and (years := _YEARS.match(text, start)):
            measure, year = _measure("year")  # A CV gives "2015–2023" for eight years.
            length = year * (most - least)
            yield Amount(length, length, measure, "?", None, *years.span())
            continue
        if is_point or not found["within"]:
            least, most = _compared(found, least, most)
        if is_point and least == most and _YEARS_OF.match(text, end):
            most = math.inf  # Who asks for "5 years of Python" takes eight.
        label = before[1] if not measure and (before := _LABEL.match(text, 0, start)) else ""
        counted = "?" if unit in UNITS else ENGLISH.stem(label or found["next"] or "?")
        period, end = _period(text, start, end - (text[end - 1] == " "))
        yield Amount(least, most, measure, counted.lower(), period, start, end, label)


def comparison_in(point: str) -> Amount | None:
    """The point's one amount that is a range. A point with several is left to the model."""
    ranges = [amount for amount in amounts_in(point, True) if amount.least < amount.most]
    return ranges[0] if len(ranges) == 1 else None
