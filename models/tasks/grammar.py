"""A small, model-written grammar of Chinese-English sentence pairs.

It is too small to be useful, but a word-for-word table cannot translate it: English changes
"am", "are" and "is" with the subject, turns questions around and puts the place last, and 看 is
"read" or "watch" according to its object.
"""

import itertools
import random

Pair = tuple[str, str]

SHOWCASE = ("我在看书", "I am reading a book")

SUBJECTS = [  # with the English forms of "be" and "do"
    ("我", "I", "am", "do"),
    ("你", "you", "are", "do"),
    ("他", "he", "is", "does"),
    ("她", "she", "is", "does"),
    ("我们", "we", "are", "do"),
    ("他们", "they", "are", "do"),
    ("老师", "the teacher", "is", "does"),
]
ACTIVITIES = [
    ("看书", "read", "reading", "a book"),
    ("看报纸", "read", "reading", "a newspaper"),
    ("看电视", "watch", "watching", "TV"),
    ("看电影", "watch", "watching", "a film"),
    ("写书", "write", "writing", "a book"),
    ("写信", "write", "writing", "a letter"),
    ("喝茶", "drink", "drinking", "tea"),
    ("喝水", "drink", "drinking", "water"),
    ("吃苹果", "eat", "eating", "an apple"),
    ("吃面条", "eat", "eating", "noodles"),
    ("学中文", "learn", "learning", "Chinese"),
    ("学英文", "learn", "learning", "English"),
]
PLACES = [("", ""), ("在家", " at home"), ("在学校", " at school")]


def sentences() -> list[Pair]:
    """Return every sentence pair that the grammar generates."""
    pairs = []
    for subject, activity, place in itertools.product(SUBJECTS, ACTIVITIES, PLACES):
        zh_who, who, be, do = subject
        zh_action, verb, verbing, thing = activity
        zh_where, where = place
        zh_doing = (zh_where or "在") + zh_action  # one 在 serves for both the place and the "-ing"
        doing = f"{verbing} {thing}{where}"
        zh_to_do, to_do = zh_where + zh_action, f"to {verb} {thing}{where}"
        pairs += [
            (f"{zh_who}{zh_doing}", f"{who} {be} {doing}"),
            (f"{zh_who}{zh_doing}吗", f"{be} {who} {doing} ?"),
            (f"{zh_who}想{zh_to_do}", f"{who} {'wants' if do == 'does' else 'want'} {to_do}"),
            (f"{zh_who}不想{zh_to_do}", f"{who} {do} not want {to_do}"),
            (f"{zh_who}想{zh_to_do}吗", f"{do} {who} want {to_do} ?"),
        ]
    return pairs


def split() -> tuple[list[Pair], list[Pair]]:
    """Return the training pairs, and the held-out tenth. `SHOWCASE` is the first held-out pair."""
    pairs = [pair for pair in sentences() if pair != SHOWCASE]
    random.Random(0).shuffle(pairs)
    held_out = len(pairs) // 10
    return pairs[held_out:], [SHOWCASE, *pairs[:held_out]]
