"""Strategies that damage real samples, which reaches deeper into a parser than random bytes do.

FUZZ_TIMES=50 runs fifty times as many examples, and different ones on each run.
"""

import copy
import json
import os
import re

from hypothesis import settings
from hypothesis import strategies as st

from backburn.core.errors import Refusal

TIMES = int(os.environ.get("FUZZ_TIMES", "1"))

ODD_TEXTS = [
    *"\0\1\t\n\r\x1b\x7f\x85\xa0\xb2\xdf\u0130\u0663\u2028\u202e\u212a\u3002\ufeff\uffff",
    *"\ud800\udc80\U0001f600",
    *" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
    *["", "..", "//", "://", "%00", "%ff", "%ed%a0%80", "&#0;", "&#xd800;", "xn--", "[::1]"],
    *["\\ud800", "\\0", "\\U99999999", "\\x", "${", "$(", "<<", "<<<", "$'", "--", "[z-a]", "(?"],
    *["0", "-1", "1e999", "1e-999", "NaN", ".inf", "0x", "0o", "0b_", "9" * 20, "9" * 5000],
    *["0001-01-01T00:00+14:00", "9999-12-31T23:59:59-14:00", "2027-02-30", "+99:99", "99999w"],
    *["&a ", "*a", "<<: ", "? ", "- ", "\n---\n", "%YAML 1.1\n---\n", "%YAML 1.9\n---\n", "!x "],
    *[f"!!{tag} " for tag in "int float bool null str binary set omap map seq merge".split()],
]
ODD_VALUES = [
    *[None, True, False, 0, -1, 1.5, 1e308, 5e-324, 2**31, 2**63, -(2**64), 10**400],
    *[[], {}, [[]], [None], [{}], [""], {"": ""}, {"\ud800": "\0"}, "x" * 300],
    json.loads("[" * 90 + "]" * 90),
]


def examples(count):
    return settings(max_examples=count * TIMES, derandomize=TIMES == 1)


def _damaged_text(dice, text, samples):
    edges = [found.start() for found in re.finditer(r"\b|^|$", text)]
    start = dice.choice(edges) if dice.random() < 0.7 else dice.randint(0, len(text))
    end = dice.choice([start, start + 1, next((e for e in edges if e > start), start)])
    other = dice.choice(samples)
    piece = other[dice.randint(0, len(other)) :][: dice.randint(1, 40)]
    odd = dice.choice(ODD_TEXTS)
    new = dice.choice([odd, odd, odd, odd[:20] * 40, piece, "", text[start:end][:20] * 3])
    return text[:start] + new + (text[end:] if dice.random() < 0.95 else "")


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _damaged_value(dice, value, samples):
    root = [copy.deepcopy(value)]
    holder, key = dice.choice(list(_places(root)))
    old, roll = holder[key], dice.random()
    if isinstance(old, str) and roll < 0.5:
        holder[key] = _damaged_text(dice, old, [old])
    elif holder is not root and roll > 0.9:
        del holder[key]
    elif isinstance(holder, dict) and roll > 0.8:
        holder[_damaged_text(dice, key, [key])] = holder.pop(key)
    else:
        donor, part = dice.choice(list(_places([dice.choice(samples)])))
        odd = dice.choice(ODD_VALUES)
        holder[key] = dice.choice([odd, odd, dice.choice(ODD_TEXTS), donor[part], [old]])
    return root[0]


def _mutations(damage, samples):
    def mutate(dice):
        sample = dice.choice(samples)
        for _ in range(dice.choice([1, 1, 2, 4])):
            sample = damage(dice, sample, samples)
        return sample

    return st.randoms(use_true_random=True).map(mutate)


def texts_like(*samples):
    return _mutations(_damaged_text, samples)


def values_like(*samples):
    return _mutations(_damaged_value, samples)


def documents_like(*samples):
    """JSON text, damaged in its values or in its syntax."""
    return values_like(*samples).map(json.dumps) | texts_like(*map(json.dumps, samples))


def as_bytes(text):
    """A lone surrogate becomes bytes that are not UTF-8."""
    return text.encode("utf-8", "surrogatepass")


def unless_refused(read, *arguments):
    """The result, or None after a refusal that blames the input and says something."""
    try:
        return read(*arguments)
    except Refusal as refusal:
        assert refusal.status < 500 and len(str(refusal)) > 10
        return None
