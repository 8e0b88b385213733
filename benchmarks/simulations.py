"""Generated data whose true score is known. The benchmark and the tests both draw from here."""

from collections.abc import Callable, Sequence

import numpy as np

Random = np.random.Generator
Copier = Callable[[str, Random], str]

_REPLIES = (
    "Any news on this?",
    "Thanks, I will look into it today.",
    "Sorry to chase, but nobody has answered yet.",
    "Forwarding this to the right team.",
    "Same here, please keep me posted.",
    "See below.",
)
_SIGNATURES = (
    "Sent from my phone",
    "Kind regards, the accounts office",
    "This message is confidential and meant for the addressee only.",
    "Please consider the environment before printing.",
)


def _name(random: Random) -> str:
    return "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 7))


def _with_typo(text: str, random: Random) -> str:
    words = text.split(" ")
    place = random.integers(len(words))
    cut = random.integers(len(words[place]) + 1)
    words[place] = f"{words[place][:cut]}{_name(random)[0]}{words[place][cut:]}"
    return " ".join(words)


def _cut_short(text: str, random: Random) -> str:
    return text[: round(len(text) * random.uniform(0.8, 1))]


def _with_date(text: str, random: Random) -> str:
    month, day, hour, minute = random.integers(1, [13, 29, 24, 60])
    return f"[2024-{month:02}-{day:02} {hour:02}:{minute:02}] {text}"


COPIERS: dict[str, Copier] = {
    "order number": lambda text, random: f"{text} Order #{random.integers(10**6)}",
    "retweet prefix": lambda text, random: f"RT @{_name(random)}: {text}",
    "quoted reply": lambda text, random: f"{random.choice(_REPLIES)}\n\n> {text}",
    "signature": lambda text, random: f"{text}\n--\n{random.choice(_SIGNATURES)}",
    "link": lambda text, random: f"{text} https://example.org/{_name(random)}",
    "time stamp": _with_date,
    "typo": _with_typo,
    "cut short": _cut_short,
}


def near_copies(
    pool: Sequence[str], copier: Copier, random: Random, texts: int = 200, copies: int = 4
) -> tuple[list[str], list[str]]:
    """Texts from `pool` with coin-flip labels, each in several altered copies. Truth: 50%."""
    rows = [
        (copier(pool[place], random), label)
        for place in random.choice(len(pool), texts, replace=False)
        for label in [str(random.choice(["heads", "tails"]))] * copies
    ]
    shuffled = [rows[place] for place in random.permutation(len(rows))]
    return [text for text, _ in shuffled], [label for _, label in shuffled]


def coin_flips(pool: Sequence[str], rows: int, random: Random) -> tuple[list[str], list[str]]:
    """Texts from `pool` whose labels cannot be learnt. Truth: 50%."""
    texts = [pool[place] for place in random.choice(len(pool), rows, replace=False)]
    return texts, random.choice(["heads", "tails"], rows).tolist()


_TEMPLATES = {
    "storage": (
        "Volume {} on shelf {} is nearly full",
        "Archive run {} stopped before its end",
        "Spindle {} in bay {} needs replacing soon",
        "Quota of tenant {} was passed by {} blocks",
        "Restore {} finished with {} warnings",
    ),
    "mail": (
        "Message {} bounced from relay {}",
        "Outbox of account {} is nearly full",
        "Sender {} was put on the block list",
        "Delivery to domain {} is late by {} minutes",
        "Attachment {} was too large to send",
    ),
    "building": (
        "Door {} on floor {} was left open",
        "Lift {} stopped between two floors",
        "Room {} is warmer than {} degrees",
        "Smoke sensor {} needs a new battery",
        "Badge {} was refused at gate {}",
    ),
    "payments": (
        "Card {} was refused by the bank",
        "Invoice {} is late by {} days",
        "Refund {} waits for a second approval",
        "Ledger {} differs from the statement by {}",
        "Payout run {} finished without errors",
    ),
}


def templated(rows: int, random: Random) -> tuple[list[str], list[str]]:
    """Machine alerts from 20 model-written templates, which tell little about each other."""
    pairs = [(template, label) for label, of_label in _TEMPLATES.items() for template in of_label]
    drawn = [pairs[place] for place in random.integers(len(pairs), size=rows)]
    texts = [template.format(*random.integers(10_000, size=2)) for template, _ in drawn]
    return texts, [label for _, label in drawn]


def duplicated(
    rows: tuple[list[str], list[str]], how: str, random: Random
) -> tuple[list[str], list[str]]:
    """The rows `doubled`, `resampled` to twice their number, or with one class `oversampled`."""
    texts, labels = (np.array(column, object) for column in rows)
    places = np.arange(len(texts))
    if how == "doubled":
        added = places
    elif how == "resampled":
        added = random.choice(places, len(places))
    else:
        added = random.choice(places[labels == labels[0]], 2 * len(places))
    order = random.permutation(np.append(places, added))
    return texts[order].tolist(), labels[order].tolist()
