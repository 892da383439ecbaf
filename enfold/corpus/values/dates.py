"""Dates and times as people and spreadsheets write them, read into ISO 8601, which sorts."""

import datetime
import re
from functools import lru_cache
from typing import NamedTuple

import dateutil.parser

from enfold.corpus.reading import DateOrder

_NAMES = dateutil.parser.parserinfo()  # of the months, in English whatever the locale
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH, _DAY = r"[^\W\d]{3,10}\.?", r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
_NUMERIC = r"\d{4}([-/.])\d{1,2}\2\d{1,2}|\d{1,2}([-/])\d{1,2}\3\d\d|\d\d\.\d\d\.\d\d"
_YEAR_LAST = r"\d{1,2}([-/.]) ?\d{1,2}\4 ?\d{4}"
_WORDED = (
    rf"{_WEEKDAY}(?:{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}|{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR})"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}"
)
_TIME = (
    r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?"
)
_MOMENT = re.compile(
    rf"(?P<day>{_NUMERIC}|{_YEAR_LAST}|{_WORDED})(?:(?:T|,? +)(?P<time>\d{{1,2}}:.{{2,32}}))?"
)
_CLOCK = re.compile(_TIME)
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(?::\d\d(?: ?[AP]M)?| ?[AP]M)", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?)?")
_MIDNIGHT = "00:00:00"


def day_in(text: str) -> str:
    """The part before the time, if the text looks like a date."""
    found = _MOMENT.fullmatch(text)
    return found["day"] if found else ""


@lru_cache(1 << 16)
def _day(text: str, order: DateOrder | None) -> str | None:
    if order is None:
        days = {_day(text, "dmy"), _day(text, "mdy")} - {None}
        return days.pop() if len(days) == 1 else None
    parts = re.findall(r"\d+", text)
    fields = "ymd" if len(parts[0]) == 4 else order
    if len(parts) == 2:  # Its month is a word, and the last one.
        word = re.findall(r"(?:(?<=\d)(?:st|nd|rd|th))?([^\W\d]{3,})", text)[-1:]
        parts.insert(1, _NAMES.month("".join(word)))
        fields = "ymd" if fields == "ymd" and len(parts[2]) < 4 and text[0].isdigit() else "dmy"
    named = dict(zip(fields, parts, strict=True))
    # As in POSIX, the years 69 to 99 are before 2000, and 00 to 68 are not.
    year = "%Y" if len(named["y"]) == 4 else "%y"
    try:
        day = datetime.datetime.strptime("{y} {m} {d}".format(**named), f"{year} %m %d")
    except ValueError:
        return None
    return day.date().isoformat()


@lru_cache(1 << 17)
def _time(text: str) -> str | None:
    if not _CLOCK.fullmatch(text):
        return None
    try:
        return datetime.time.fromisoformat(text).isoformat()  # far quicker, where it serves
    except ValueError:
        pass
    try:
        return dateutil.parser.parse(text).isoformat().partition("T")[2]
    except (ValueError, OverflowError):
        return None


class DateForm(NamedTuple):
    """How a column writes its dates."""

    order: DateOrder | None  # None reads what only one order fits, such as 31/01/2024
    timed: bool = False  # Its dates have times. If not, midnight only pads a date.
    holds: str = "dates"

    def read(self, text: str) -> str | None:
        found = _MOMENT.fullmatch(text)
        if not found or not (day := _day(found["day"], self.order)):
            return None
        time = _time(found["time"]) if found["time"] else _MIDNIGHT
        if time == _MIDNIGHT and not self.timed:
            return day
        if found["time"] and time and _ISO.fullmatch(text):
            return text
        return time and f"{day}T{time}"


class TimeForm(NamedTuple):
    """A column of times of day. 3:45 is left alone, since it is as often a duration."""

    holds: str = "times"

    def read(self, text: str) -> str | None:
        return _time(text) if _TIME_OF_DAY.fullmatch(text) else None
