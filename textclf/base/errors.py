"""Errors that the user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_NEAR = 0.7  # below this, `weight` would be taken for `sheet`
_CHOICES_SHOWN = 40


class TextclfError(Exception):
    """A mistake that the user can fix. The message names the cause and the fix."""


class SettingError(TextclfError, ValueError):
    """A setting is unknown or out of range."""


class IncompatibleError(SettingError):
    """Settings that are valid alone cannot work together. A sweep skips such a trial."""


class DataError(TextclfError, ValueError):
    """The data cannot be read or cannot be learnt from."""


class EncoderError(DataError):
    """A pretrained encoder cannot be fetched or run."""


class ModelError(TextclfError):
    """A folder is not a usable model, or a model cannot be saved."""


def suggest(wrong: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest valid choice, or all of them when none is near."""
    known = sorted(set(choices))
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(wrong.casefold(), by_folded, 1, _NEAR):
        return f"Did you mean {prefix}{by_folded[nearest[0]]}?"
    more = ", ..." if len(known) > _CHOICES_SHOWN else ""
    return f"Choose from: {', '.join(prefix + choice for choice in known[:_CHOICES_SHOWN])}{more}."


def missing_extra(feature: str, extra: str) -> TextclfError:
    """The error for a feature whose optional packages are not installed."""
    return TextclfError(
        f"{feature} needs the '{extra}' extra. In a clone of textclf, run: pip install '.[{extra}]'"
        ". Without one, put the wheel's path in place of the dot."
    )


class NoRowsError(DataError):
    """A file has no usable row."""
