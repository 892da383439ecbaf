"""Deciding which columns of metadata hold numbers, dates or booleans, and how they write them.

A column that could be read in two ways stays text, and a warning names the option that settles it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from enfold.corpus.advice import use
from enfold.corpus.reading import Reading
from enfold.corpus.values.cells import is_gap
from enfold.corpus.values.dates import DateForm, TimeForm, day_in
from enfold.corpus.values.numbers import COMMA, POINT, NumberForm
from enfold.schema.base import shown


class BooleanForm(NamedTuple):
    holds: str = "booleans"

    def read(self, text: str) -> bool | None:
        return {"true": True, "false": False}.get(text.lower())


Form: TypeAlias = NumberForm | DateForm | TimeForm | BooleanForm

SOME = 0.2  # of the cells: so many numbers in a column of texts are worth a warning

_NEEDS_ORDER = re.compile(r"\d{1,2}[-/.] ?\d")
_LEADING_ZERO = re.compile(r"0[0-9]+")
_PHONE_NUMBER = re.compile(r"\+[0-9 ]{9,}|[0-9]{3}( [0-9]{3}){2,}")
_DECORATED = re.compile(
    r"[-+(]?[^\w\s]{0,2} ?\d[\d.,'\u2019 ]*([%)-]|[^\w\s]|[A-Z]{3})?|[A-Z]{3} ?\d[\d.,]*"
)
_NAMES_A_DATE = re.compile(r"(?<![a-z])date(?![a-z])", re.IGNORECASE)
# What the years 2000 to 2034 come to, where a date is written as a number.
_DATE_NUMBERS = {
    "a spreadsheet's count of days": (36_526, 49_310),
    "dates without their dashes": (20_000_101, 20_341_231),
    "seconds since 1970": (946_684_800, 2_051_222_400),
    "milliseconds since 1970": (946_684_800_000, 2_051_222_400_000),
}


def doubts_of_numbers(name: str, values: list[object]) -> Iterator[str]:
    """`values` are a column's first, as they will be stored."""
    numbers = [
        value for value in values if isinstance(value, int | float) and not isinstance(value, bool)
    ]
    if not numbers:
        return
    least, most = min(numbers), max(numbers)
    forms = [what for what, (start, end) in _DATE_NUMBERS.items() if start <= least <= most <= end]
    if _NAMES_A_DATE.search(name) or (forms and len(set(numbers)) > 1):
        yield (
            f"{shown(name)} holds numbers such as {numbers[0]}, which no range of dates finds. If "
            f"they are {forms[0] if forms else 'dates'}, write them as 2024-01-31."
        )
    texts = [value for value in values if isinstance(value, str) and value]
    if 0 < len(texts) <= len(numbers):
        yield f"{shown(texts[0])} stays a text among the numbers of {shown(name)}."


class Fit:
    """The forms that read the most of a column's distinct texts."""

    def __init__(self, counts: Counter[str], reading: Reading) -> None:
        self.counts = Counter({text: count for text, count in counts.items() if not is_gap(text)})
        # A short year comes first so seldom that it has to be asked for.
        dates = [DateForm("dmy"), DateForm("mdy"), *[DateForm("ymd")] * (reading.dates == "ymd")]
        forms: list[Form] = [POINT, COMMA, *dates, TimeForm(), BooleanForm()]
        read = {
            form: {text: value for text in self.counts if (value := form.read(text)) is not None}
            for form in forms
        }
        self.first = max(forms, key=lambda form: len(read[form]))
        values = read[self.first]
        alike = [form for form in forms if form.holds == self.first.holds]
        self.forms = [form for form in alike if len(read[form]) == len(values)]
        self.texts = list(values)
        self.holds = self.first.holds if self.are_most(self.texts) else None
        disputed = (t for t in values for form in self.forms if read[form].get(t) != values[t])
        self.disputed = next(disputed, "")

    def are_most(self, texts: Iterable[str], share: float = 0.5) -> bool:
        """Of the cells, or of the distinct ones: a word for "unknown" may fill most of a column."""
        counts = [self.counts[text] for text in set(texts)]
        return sum(counts) > share * self.counts.total() or len(counts) > share * len(self.counts)

    @property
    def is_undecided(self) -> bool:
        """More rows may show what it holds, or the order of its dates."""
        is_open = self.holds == "dates" and len(self.forms) > 1
        return not self.counts or (is_open and any(map(_NEEDS_ORDER.match, self.texts)))


class Decision:
    """`typed` says that the file tells numbers from texts, as JSON and Parquet do."""

    def __init__(
        self, fits: dict[str, Fit], reading: Reading, delimiter: str | None, typed: bool
    ) -> None:
        self._reading, self._delimiter, self._typed = reading, delimiter, typed
        # What one column shows the file to use settles the doubts of the others.
        self._proven = {fit.first for fit in fits.values() if fit.holds and len(fit.forms) == 1}
        self.warnings: list[str] = []
        forms = {name: self._form(name, fit) for name, fit in fits.items()}
        self.forms = {name: form for name, form in forms.items() if form}

    def _form(self, name: str, fit: Fit) -> Form | None:
        if not fit.counts:  # Later cells that are no numbers will be reported.
            return None if self._typed else self._for_later_rows()
        if cause := next(self._causes(fit), None):
            self.warnings.append(f"{shown(name)} is kept as text: {cause}.")
        if cause or not fit.holds:
            return None
        if fit.holds not in ("numbers", "dates"):
            return fit.first
        form, text, remedy = self._date(fit) if fit.holds == "dates" else self._number(name, fit)
        if text:
            self.warnings.append(
                f"In {shown(name)}, {shown(text)} is read as {form.read(text)}; "
                f"if it is not, {remedy}."
            )
        return form

    def _causes(self, fit: Fit) -> Iterator[str]:
        """Why a column that a reader may take for numbers or dates stays text."""
        numbers = fit.texts if fit.first.holds == "numbers" else []
        codes = list(filter(_LEADING_ZERO.fullmatch, fit.counts))
        if codes and fit.are_most(codes + numbers) and not self._typed:
            yield f"as a number, {shown(codes[0])} would lose its leading zero"
        are_codes = numbers and all(map(_PHONE_NUMBER.fullmatch, numbers))
        if are_codes and not (self._typed or self._reading.decimal):
            yield f"{shown(numbers[0])} looks like a code; if it is an amount, {use('decimal')}"
        if fit.holds in ("numbers", "booleans") and self._typed:
            yield f"the file has {shown(fit.texts[0])} as a text"
        if fit.holds == "numbers" and fit.disputed and not self._usual_mark(fit.texts):
            yield (
                f"the {'point' if '.' in fit.disputed else 'comma'} in {shown(fit.disputed)} could "
                f"mark decimals or thousands; {use('decimal', 'point')}, or "
                f"{use('decimal', 'comma')}"
            )
        if fit.holds == "dates" and fit.disputed and not self._usual_order(fit):
            yield (
                f"{shown(fit.disputed)} could start with the day or the month; "
                f"{use('dates', 'dmy')}, or {use('dates', 'mdy')}"
            )
        if fit.holds:
            return
        unread = fit.counts.keys() - fit.texts
        if fit.are_most(dates := [t for t in fit.counts if t in unread and day_in(t)], SOME):
            yield f"{shown(dates[0])} is no date that can be read; write it as 2024-01-31"
        odd = [text for text in fit.counts if text in unread and _DECORATED.fullmatch(text)]
        if odd and fit.are_most(odd + numbers) and not self._typed:
            yield f"{shown(odd[-1])} is no plain number"
        told = ("dates",) if self._typed else ("dates", "numbers")
        if fit.first.holds in told and fit.are_most(fit.texts, SOME):
            yield f"only some of its cells are {fit.first.holds}, such as {shown(fit.texts[0])}"

    def _usual_mark(self, texts: list[str]) -> NumberForm | None:
        """For 1,234 or 1.234, by the other columns and the kind of file."""
        pointed = [text for text in texts if "." in text]
        # A workbook's numbers come with a point and no last zero. Its texts may have anything.
        may_be_typed = not self._delimiter and pointed and all(t[-1] != "0" for t in pointed)
        if may_be_typed and COMMA not in self._proven:
            return POINT
        if self._reading.decimal:
            return COMMA if self._reading.decimal == "comma" else POINT
        if COMMA in self._proven:
            return None if POINT in self._proven or may_be_typed else COMMA
        if pointed:  # Semicolons split cells where the comma marks decimals.
            return None if self._delimiter in (";", None) else POINT
        return POINT if POINT in self._proven or self._delimiter == "," else None

    def _for_later_rows(self) -> NumberForm:
        """Of a column that has shown no mark yet."""
        return self._usual_mark(["1.234"]) or NumberForm(None)

    def _number(self, name: str, fit: Fit) -> tuple[Form, str, str]:
        """Also a text that the user may have meant otherwise, if any, and the remedy."""
        if fit.disputed and (usual := self._usual_mark(fit.texts)):
            if self._reading.decimal or (usual == POINT and "," not in fit.disputed):
                return usual, "", ""
            return usual, fit.disputed, use("decimal", "point" if usual == COMMA else "comma")
        form = fit.first if len(fit.forms) == 1 else self._for_later_rows()
        if isinstance(form, NumberForm) and (grouped := list(filter(form.is_grouped, fit.texts))):
            return form, grouped[0], use("as_text", shown(name))
        return form, "", ""

    def _usual_order(self, fit: Fit) -> DateForm | None:
        proven = [form for form in self._proven if isinstance(form, DateForm)]
        asked = self._reading.dates
        usual = DateForm(asked) if asked else proven[0] if len(proven) == 1 else None
        if not usual and "." in fit.disputed[:3]:  # as in Germany, and nowhere month first
            usual = DateForm("dmy")
        return usual if usual in fit.forms else None

    def _date(self, fit: Fit) -> tuple[Form, str, str]:
        proven = fit.first if isinstance(fit.first, DateForm) and len(fit.forms) == 1 else None
        # Without an order, a later 01/02/2024 stays a text.
        form = self._usual_order(fit) or proven or DateForm(None)
        form = form._replace(timed=any("T" in str(form.read(text)) for text in fit.texts))
        if short := [text for text in fit.texts if not re.search(r"\d{4}", day_in(text))]:
            return form, short[0], f"write years in full, or {use('dates')}"
        if fit.disputed and not self._reading.dates:
            return form, fit.disputed, use("dates", "dmy" if form.order == "mdy" else "mdy")
        return form, "", ""
