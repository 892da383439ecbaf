"""Numbers as values, with their signs and units."""

from fractions import Fraction
from typing import NamedTuple

import regex

# A minus counts at the start of a word only, so that 2-3 is two numbers.
NUMBER = (
    r"(?:(?<![^\s(\[])-)?"
    r"(?:\d+[ -]\d\d?/(?:[2348]|16|32)(?![.,/]?\d)|\d+(?:[.,/]\d+)*|(?<![\w.])\.\d+)"
)
_LONGEST = 30  # characters; a longer run of digits is a code
_THOUSANDS = regex.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL = regex.compile(r"(?:0|[1-9]\d*|(?=\.))(?:[.,]\d+)?")
_FRACTION = regex.compile(r"(?:(\d+)[ -])?([1-9]\d?)/([2-9]|10|16|32)")


class Unit(NamedTuple):
    symbol: str
    base: str  # Units of one base convert into each other.
    size: Fraction


def _units(table: str) -> dict[str, Unit]:
    """A line has a base, a size, a symbol and its other names."""
    rows = (line.split() for line in table.strip().splitlines())
    return {
        name: Unit(names[0], base, Fraction(size))
        for base, size, *names in rows
        for written in names
        for name in (written, f"{written}s")
    }


UNITS = _units("""
    g 1e-6 mcg ug μg microgram
    g 1e-3 mg milligram
    g 1 g gr gram gramme
    g 1e3 kg kilo kilogram
    oz 1 oz ounce
    oz 16 lb pound
    l 1e-3 ml millilitre milliliter
    l 1e-2 cl centilitre centiliter
    l 1e-1 dl decilitre deciliter
    l 1 l litre liter
    tsp 1 tsp teaspoon
    tsp 3 tbsp tbs tablespoon
    tsp 48 cup
    tsp 96 pint
    tsp 192 qt quart
    tsp 768 gal gallon
    m 1e-3 mm millimetre millimeter
    m 1e-2 cm centimetre centimeter
    m 1 m metre meter
    m 1e3 km kilometre kilometer
    inch 1 inch inches "
    inch 12 ft foot feet
    inch 63360 mile
    kb 1 kb kilobyte
    mb 1 mb megabyte
    gb 1 gb gigabyte
    tb 1 tb terabyte
    hz 1 hz hertz
    hz 1e3 khz
    hz 1e6 mhz
    hz 1e9 ghz
    w 1 w watt
    w 1e3 kw kilowatt
    v 1 v volt
    mah 1 mah
    sec 1 sec second
    sec 60 min minute
    sec 3600 hour hr
    day 1 day
    day 7 week
    month 1 month
    month 12 year yr
    °c 1 °c celsius
    °f 1 °f fahrenheit
    % 1 % percent
    $ 1 $ usd dollar
    € 1 € eur euro
    £ 1 £ gbp
""")


class Quantity(NamedTuple):
    number: str
    unit: Unit | None
    letter: str = ""  # of a grade or size, such as C1 or A4

    def is_met_by(self, other: "Quantity") -> bool:
        """A number with no unit or letter agrees with that number in any."""
        if self.letter and other.letter and self.letter != other.letter:
            return False
        if self.unit is None or other.unit is None or self.unit == other.unit:
            return self.number == other.number
        if self.unit.base != other.unit.base:
            return False
        mine, theirs = _value(self.number), _value(other.number)
        return bool(mine and theirs and mine * self.unit.size == theirs * other.unit.size)


def _value(written: str) -> Fraction | None:
    """None for what only looks like a number: 2.7.1, 007, 24/7."""
    sign, digits = (-1, written[1:]) if written[0] == "-" else (1, written)
    if len(digits) > _LONGEST:
        return None
    if _THOUSANDS.fullmatch(digits):
        return sign * Fraction(digits.replace(",", ""))
    if _DECIMAL.fullmatch(digits):
        return sign * Fraction(digits.replace(",", "."))
    if (parts := _FRACTION.fullmatch(digits)) and int(parts[2]) < int(parts[3]):
        return sign * (int(parts[1] or 0) + Fraction(int(parts[2]), int(parts[3])))
    return None


def number_form(written: str, has_unit: bool) -> str:
    """The same for 1/2, 0.5 and .5. Without a unit 3.10 may be a version, and so is not 3.1."""
    value = _value(written)
    if value is None or (value.denominator > 1 and written[-1] == "0" and not has_unit):
        return written
    return str(value.numerator) if value.denominator == 1 else repr(float(value))
