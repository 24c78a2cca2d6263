"""Numbers as people, spreadsheets and accountants write them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

PLAIN = re.compile(r"-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?|-?0\.[0-9]{3}")
NUMBER = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(?:\s*/\s*(0*[1-9]\d*))?\s*(%?)", re.IGNORECASE)
CURRENCY = re.compile(r"[$€£¥₹]")
NEGATIVE = re.compile(r"-(.*)|\((.*)\)|(.*)-")
GROUPED = re.compile(r"([1-9]\d{0,2}(?P<group>[.,'\u2019\s])(?:\d{2,3}(?P=group))*\d{3})(?:(?!(?P=group))([.,])(\d*))?")
THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
# The minus sign, the en dash, and the full-width hyphen, point, comma and percent sign.
AS_ASCII = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\uff05", "---.,%")
OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Notation:
    """What a file's numbers show about its points and commas, which settles whether 1,500 is more than 2.

    Attributes:
        decimal: The marks that stand before decimals.
        grouping: The marks that stand between thousands.
    """

    decimal: frozenset[str]
    grouping: frozenset[str] = frozenset()

    @classmethod
    def shown_by(cls, texts: Iterable[str], usual: str) -> Notation:
        """Collects the marks of the numbers that have one reading. Where none has decimals, the mark is `usual`."""
        decimal: set[str] = set()
        grouping: set[str] = set()
        for text in texts:
            if "," not in text and ("." not in text or PLAIN.fullmatch(text)):
                decimal.update("." if "." in text else "")
            elif THOUSANDS_OR_DECIMALS.fullmatch(digits := _unsigned(text)[1]):
                continue
            elif grouped := GROUPED.fullmatch(digits):
                grouping.add(grouped["group"])
                decimal.update(grouped[3] or OTHER_MARK.get(grouped["group"], ""))
            else:
                decimal.update(mark for mark in ".," if mark in digits)
        return cls(frozenset(decimal or usual), frozenset(grouping))

    def parse(self, text: str) -> float:
        """Reads a number, or raises ValueError with the cause."""
        if PLAIN.fullmatch(text):
            return _finite(float(text), text)
        sign, digits = _unsigned(text)
        if doubtful := THOUSANDS_OR_DECIMALS.fullmatch(digits):
            mark = doubtful[1]
            if self.decimal == {OTHER_MARK[mark]} and (mark in self.grouping or CURRENCY.search(text) or "(" in text):
                digits = digits.replace(mark, "")
            elif self.decimal != {mark}:
                raise ValueError(f"{text!r} may mean thousands or decimals. Drop the separator, or add a trailing 0.")
        elif grouped := GROUPED.fullmatch(digits):
            digits = f"{grouped[1].replace(grouped['group'], '')}.{grouped[4] or ''}"
        elif not digits and sign < 0 and CURRENCY.search(text):  # Excel's accounting format writes zero as "$ -".
            return 0.0
        match = NUMBER.fullmatch(digits.replace(",", "."))
        value = float(match[1]) / float(match[2] or 1) / (100 if match[3] else 1) if match else math.nan
        return _finite(sign * value, text)


def parse_number(text: str) -> float:
    """Reads a number that stands alone, such as 0.8, 0,8, 4/5 or 80%."""
    return Notation.shown_by([text], ".").parse(text)


def _unsigned(text: str) -> tuple[int, str]:
    bare = CURRENCY.sub("", text.translate(AS_ASCII), 1).strip()
    if negative := NEGATIVE.fullmatch(bare):
        return -1, "".join(negative.groups("")).strip()
    return 1, bare.removeprefix("+")


def _finite(value: float, text: str) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{text[:80]!r} is not a number. Write it as -2, 0.8, 4/5 or 80%.")
    return value
