"""Deciding which columns of metadata hold numbers, dates or booleans, and how they write them.

A column that could be read in two ways stays text, and a warning names the option that settles it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias, get_args

from enfold.corpus.advice import use
from enfold.corpus.reading import DateOrder, Reading
from enfold.corpus.values.cells import is_gap
from enfold.corpus.values.dates import (
    DateForm,
    TimeForm,
    has_short_year,
    looks_like_date,
    needs_order,
)
from enfold.corpus.values.numbers import COMMA, POINT, NumberForm
from enfold.schema.base import shown


class BooleanForm(NamedTuple):
    holds: str = "booleans"

    def read(self, text: str) -> bool | None:
        return {"true": True, "false": False}.get(text.lower())


Form: TypeAlias = NumberForm | DateForm | TimeForm | BooleanForm

SOME = 0.2  # of the cells: so many numbers in a column of texts are worth a warning

_LEADING_ZERO = re.compile(r"0[0-9]+")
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


class ColumnTexts:
    """The cells of one column that say something, as far as it has been read."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.counts = Counter(text for text in texts if not is_gap(text))

    def those(self, test: Callable[[str], object]) -> list[str]:
        return [text for text in self.counts if test(text)]

    def are_most(self, texts: list[str], share: float = 0.5) -> bool:
        """Of the cells, or of the distinct ones: a word for "unknown" may fill most of a column."""
        cells = sum(map(self.counts.__getitem__, texts))
        return cells > share * self.counts.total() or len(texts) > share * len(self.counts)


def _best_fits(texts: list[str], forms: Iterable[Form]) -> dict[Form, dict[str, object]]:
    """The forms that read the most of the texts, each with what it reads."""
    read: dict[Form, dict[str, object]] = {
        form: {text: value for text in texts if (value := form.read(text)) is not None}
        for form in forms
    }
    most = max(map(len, read.values()))
    return {form: values for form, values in read.items() if len(values) == most}


class _Fit:
    """The forms that fit a column equally well."""

    def __init__(self, column: ColumnTexts, texts: list[str], forms: Iterable[Form]) -> None:
        self.values = _best_fits(texts, forms)
        first, *others = self.values.values()
        self.texts = list(first)
        self.holds = column.are_most(self.texts)
        self.disputed = next(
            (text for text in first if any(other.get(text) != first[text] for other in others)),
            None,
        )

    @property
    def proven(self) -> Form | None:
        """The form that the column shows the file to use."""
        return next(iter(self.values)) if self.holds and len(self.values) == 1 else None


def _as_numbers(column: ColumnTexts) -> _Fit:
    return _Fit(column, list(column.counts), (POINT, COMMA))


def _as_dates(column: ColumnTexts, order: DateOrder | None) -> _Fit:
    # A short year comes first so seldom that it has to be asked for.
    orders = [name for name in get_args(DateOrder) if name != "ymd" or order == "ymd"]
    return _Fit(column, column.those(looks_like_date), map(DateForm, orders))


def is_undecided(column: ColumnTexts) -> bool:
    """More rows may show what it holds."""
    dates = _as_dates(column, None)
    return not column.counts or (
        dates.holds and not dates.proven and any(map(needs_order, dates.texts))
    )


class Decision:
    """`typed` says that the file tells numbers from texts, as JSON and Parquet do."""

    def __init__(
        self, columns: dict[str, ColumnTexts], reading: Reading, delimiter: str | None, typed: bool
    ) -> None:
        self._columns, self._reading = columns, reading
        self._delimiter, self._typed = delimiter, typed
        self._numbers = {name: _as_numbers(column) for name, column in columns.items()}
        self._dates = {name: _as_dates(column, reading.dates) for name, column in columns.items()}
        self.warnings: list[str] = []

    def forms(self) -> dict[str, Form]:
        return {name: form for name in self._columns if (form := self._form(name)) is not None}

    def _keep_as_text(self, name: str, cause: str) -> None:
        self.warnings.append(f"{shown(name)} is kept as text: {cause}.")

    def _tell(self, name: str, form: Form, text: str, remedy: str) -> None:
        self.warnings.append(
            f"In {shown(name)}, {shown(text)} is read as {form.read(text)}; if it is not, {remedy}."
        )

    def _form(self, name: str) -> Form | None:
        column = self._columns[name]
        if not column.counts:  # Later cells that are no numbers will be reported.
            return None if self._typed else self._for_later_rows()
        if self._dates[name].holds:
            return self._date_form(name)
        for form in (TimeForm(),) if self._typed else (TimeForm(), BooleanForm()):
            if _Fit(column, list(column.counts), [form]).holds:
                return form
        codes = column.those(_LEADING_ZERO.fullmatch)
        if self._numbers[name].holds and not codes:
            if not self._typed:
                return self._number_form(name)
            self._keep_as_text(
                name, f"the file has {shown(self._numbers[name].texts[0])} as a text"
            )
        elif cause := next(self._causes(name, codes), None):
            self._keep_as_text(name, cause)
        return None

    def _causes(self, name: str, codes: list[str]) -> Iterator[str]:
        """Why a column that a reader may take for numbers or dates is neither."""
        column, numbers = self._columns[name], self._numbers[name].texts
        if column.are_most(like_dates := column.those(looks_like_date), SOME):
            unread = [text for text in like_dates if text not in self._dates[name].texts]
            if unread:
                yield f"{shown(unread[0])} is no date that can be read; write it as 2024-01-31"
            yield f"only some of its cells are dates, such as {shown(like_dates[0])}"
        if self._typed:
            return
        if codes and column.are_most(codes + numbers):
            yield f"as a number, {shown(codes[0])} would lose its leading zero"
        odd = [text for text in column.those(_DECORATED.fullmatch) if POINT.read(text) is None]
        if odd and column.are_most(list({*odd, *numbers})):
            yield f"{shown(odd[-1])} is no plain number"
        if column.are_most(numbers, SOME):
            yield f"only some of its cells are numbers, such as {shown(numbers[0])}"

    def _usual_mark(self, disputed: list[str]) -> Form | None:
        """For 1,234 or 1.234, by the other columns and the kind of file."""
        proven = {fit.proven for fit in self._numbers.values()} - {None}
        pointed = [text for text in disputed if "." in text]
        # A workbook's numbers come with a point and no last zero. Its texts may have anything.
        may_be_typed = (
            self._delimiter is None and pointed and not any(text.endswith("0") for text in pointed)
        )
        if may_be_typed and COMMA not in proven:
            return POINT
        if self._reading.decimal:
            return COMMA if self._reading.decimal == "comma" else POINT
        if COMMA in proven:
            return None if POINT in proven or may_be_typed else COMMA
        if pointed:  # Semicolons split cells where the comma marks decimals.
            return None if self._delimiter in (";", None) else POINT
        return POINT if proven or self._delimiter == "," else None

    def _for_later_rows(self) -> Form:
        """Of a column that has shown no mark yet."""
        return self._usual_mark(["1.234"]) or NumberForm(None)

    def _number_form(self, name: str) -> Form | None:
        fit = self._numbers[name]
        form = self._usual_mark(fit.texts) if fit.disputed else next(iter(fit.values))
        if not fit.disputed and not fit.proven:
            form = self._for_later_rows()
        if not isinstance(form, NumberForm):
            mark = "point" if "." in str(fit.disputed) else "comma"
            self._keep_as_text(
                name,
                f"the {mark} in {shown(fit.disputed)} could mark decimals or thousands; "
                f"{use('decimal', 'point')}, or {use('decimal', 'comma')}",
            )
            return None
        if fit.disputed and not self._reading.decimal:
            if form == COMMA or "," in fit.disputed:
                other = "point" if form == COMMA else "comma"
                self._tell(name, form, fit.disputed, use("decimal", other))
        elif not fit.disputed and (grouped := list(filter(form.is_grouped, fit.texts))):
            self._tell(name, form, grouped[0], use("as_text", shown(name)))
        return form

    def _date_form(self, name: str) -> Form | None:
        fit, asked = self._dates[name], self._reading.dates
        proven = {other.proven for other in self._dates.values()} - {None}
        usual = DateForm(asked) if asked else proven.pop() if len(proven) == 1 else None
        if not usual and "." in (fit.disputed or "")[:3]:  # as in Germany, and nowhere month first
            usual = DateForm("dmy")
        form = usual if usual in fit.values else None if fit.disputed else next(iter(fit.values))
        if not isinstance(form, DateForm):
            self._keep_as_text(
                name,
                f"{shown(fit.disputed)} could start with the day or the month; "
                f"{use('dates', 'dmy')}, or {use('dates', 'mdy')}",
            )
            return None
        if not fit.proven and form != usual:
            form = DateForm(None)  # Nothing shows how a later 01/02/2024 is meant.
        form = form._replace(timed=any("T" in str(form.read(text)) for text in fit.texts))
        if short := list(filter(has_short_year, fit.texts)):
            self._tell(name, form, short[0], f"write years in full, or {use('dates')}")
        elif fit.disputed and not asked:
            self._tell(
                name, form, fit.disputed, use("dates", "dmy" if form.order == "mdy" else "mdy")
            )
        return form
