"""The rules that split a note into words and mark those that are negated.

Negation follows NegEx (Chapman and others 2001, J Biomed Inform 34:301-310). The rules clean the note, give each word
its own space on both sides, replace each trigger by a symbol, and then bracket the words that each symbol reaches.
Every repetition is bounded or starts at a boundary, so that an engine that backtracks takes linear time.
"""

import re
from collections.abc import Iterable

from rarecast.tables import words_negation as lists
from rarecast.tables.words_names import KOREAN_TITLES_AFTER, TITLES, TITLES_AFTER, TITLES_BEFORE

__all__ = ["MARK", "TEXT_RULES", "Rules"]

Rules = tuple[tuple[str, str], ...]
"""Pairs of a pattern and its replacement. They leave words between spaces, "." or "," at a break, and "‹" and "›"
around a negation."""

MARK = "ǂ"
"""A letter that a search may put before a word, to see whether the word is negated there."""

# The symbols that stand for triggers, by their reach
_BEFORE, _BEFORE_LIST, _BEFORE_ONE, _BEFORE_CHARACTERS = "→", "⇒", "⇀", "↠"
_AFTER, _AFTER_ONE, _AFTER_CHARACTERS, _EITHER = "←", "↼", "↞", "↔"
_TRIGGERS = "→⇒⇀↠←↼↞↔"
_PLUS, _OR = "⊕", "∨"
_SYMBOLS = f"{_TRIGGERS}{_PLUS}{_OR}‹›.,、/&"

_CHARACTER = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー"  # each is a word
_IS_CHARACTER, _IS_THAI = re.compile("[぀-ヿ一-鿿]"), re.compile("[ก-๛]")
_ALPHABET = "a-zß-öø-ɏа-ӿ"
_IN_ADDRESS = f"{_ALPHABET}0-9.%+_'-"
_WORD = f"(?: [^ _{_SYMBOLS}]+ )"  # one with "_" ends a negation
_ANY = "(?: [^ .]+ )"
_ANSWER_SIGN = "(?:[:=?]| -) *"


def _either(phrases: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(phrases, key=len, reverse=True)) + ")"


def _spaced(phrases: Iterable[str]) -> str:
    """Match any of the phrases, the longest first, once there are two spaces between words."""
    words = (list(each) if _IS_CHARACTER.match(each) else each.split() for each in phrases)
    return _either("  ".join(each).replace("*", "[^ ]*") for each in words)


def _cleaning() -> Rules:
    """Remove what could identify a patient, and spell out contractions."""
    domain = r"\.(?:com|org|net|edu|gov|info|uk)(?:\.[a-z]{2})?(?:/[!-~]*|[^a-z])"
    names_before, names_after = _either(TITLES_BEFORE), _either(TITLES_AFTER)
    return (
        ("[\u00ad\u0307\u200b-\u200f\u20e3\ufe0f\ufeff]", ""),  # invisible, or the dot that Turkish İ leaves
        (f"[{_TRIGGERS}{_PLUS}{_OR}‹›\t]", " "),
        (f"(?:https?://|ftp://|www\\.)[!-~{_ALPHABET}]+", " , "),
        (f"([^{_IN_ADDRESS}])[{_IN_ADDRESS}]+(?:@[{_ALPHABET}0-9-]+(?:\\.[{_ALPHABET}0-9-]+)+|{domain})", "$1 , "),
        ("_", " "),
        ("[–—−]", "-"),
        ("([a-z]{2})dx", "$1 dx"),  # two lines that were run together
        ("can['’]t", "can not"),
        ("won['’]t", "will not"),
        ("n['’]t|(?: (do|does|did|is|was|has|ca)nt )", " $1 not "),
        ("['’](?:s|ve) ", " "),
        (f"{names_before}(?: *[:.] *[一-鿿가-힣]{{2,4}}| *[:.]? *[ก-๛]+)|[一-鿿]{{1,3}}{names_after}", " , "),
        (f"[가-힣]{{2,4}} ?{_either(KOREAN_TITLES_AFTER)}[이가은는께의]?([ .,])", " , $1"),
    )


def _signs() -> Rules:
    """Read the answers of a form, and the signs for present and absent."""
    no, answer = _either(lists.NO_ANSWERS), _either([*lists.NO_ANSWERS, *lists.YES_ANSWERS, _AFTER])
    next_item = f" +[{_ALPHABET}]+ *:|(?: +[{_ALPHABET}]+){{1,3}} *{_ANSWER_SIGN}{answer}[ .,;\\n]"
    answered = (f"{_ANSWER_SIGN}{no}( *(?:[.,;|)。、\\r\\n]|$)|{next_item})", f": {_AFTER} ;$1")
    word, start = f"[{_ALPHABET}]", "[ ,;:(]"
    signed = f"{MARK}?{_either(lists.SIGNED)}"
    beside_plus = (f"({start}\\+ ?{word}[^.\\n+]{{0,60}}{start})-({word})", f"$1 {_BEFORE} $2")
    before_plus = (f"({start})-({word}[^.\\n+]{{0,60}}{start}\\+ ?{word})", f"$1 {_BEFORE} $2")
    # A hyphen that starts a line is a bullet.
    alone = (f"([^ \\n] +|[,;:(])-({signed}(?:/{signed})*)[^{_ALPHABET}]", "$1 ‹ $2 › , ")
    return (
        answered,
        answered,  # each match takes in the next item, so half are left
        (f": {_AFTER}", f" {_AFTER}"),
        (f"([^{_ALPHABET}])no(?:[.:] ?#?| ?#| )[0-9]+([^0-9a-z])", "$1 _no_ $2"),
        ("[0-9] ?sem de ", " _sem_ de "),  # weeks, in Spanish
        (f"([^{_ALPHABET}])o2", "$1 _o_ "),
        (f"({start})-ve([^{_ALPHABET}])", "$1 negative $2"),
        (f"({word})-free", f"$1 {_AFTER_ONE} "),
        (r"(\p{L})\(-\)", f"$1 {_AFTER} "),
        (r"\(-\)(\p{L})", f" {_BEFORE} $1"),
        (r"\(-\)", f" {_EITHER} "),
        (f"({start}|\\n)-({MARK}?loc[^{_ALPHABET}])", f"$1 {_BEFORE_ONE} $2"),
        (f"([.,;] *|\\+ ?[a-z]+ )- ({MARK}?loc[^{_ALPHABET}])", f"$1 {_BEFORE_ONE} $2"),
        *[beside_plus, before_plus] * 3,
        alone,
        (r"\(\+\)|\+", f" {_PLUS} "),
    )


def _into_words() -> Rules:
    """Drop the numbers, and give each word and symbol a space of its own on both sides."""
    every = (lists.BEFORE_ONE_WORD, lists.FALSE_TRIGGERS, lists.TURNS, lists.AND, lists.OR)
    thai = _either(each for phrases in every for each in phrases if _IS_THAI.match(each))
    shorthand = [
        (f" {_spaced(lists.phrases(short))} ", f" {full.replace(' ', '  ')} ")
        for short, full in lists.SHORTHAND.items()
    ]
    return (
        (r"\p{N}+(?:[.,:/-]\p{N}+)*", " "),
        (r"[.;:!?()|\[\]\r\n。؟।•]|^ | $| - ", " . "),
        (f"([{_CHARACTER}]{{2}}) +([{_CHARACTER}])", "$1,$2"),
        (f"[{lists.CHARACTER_JOINS}]", "/"),
        (f"({thai}|[{_CHARACTER},、/&])", " $1 "),
        ("([없않있])", " $1"),
        (f"[^\\p{{L}}\\p{{M}}_{_SYMBOLS}]+", "  "),
        *shorthand,
    )


def _triggers() -> Rules:
    """Replace each trigger by its symbol, and mark the words that end a negation."""
    portuguese = f" (?:{_spaced(lists.PORTUGUESE)}|[a-zç]+(?:ão|ões)) "
    after_portuguese = (f"({portuguese}{_ANY}{{0,12}}?) no ", "$1 _no_ ")
    last = "( [.,] )"
    # In "(-) fever (+) cough (-) rash" the signs come first, and in "fever (-) cough (+)" they do not.
    sign_first = (f"( [.,] (?: [{_BEFORE}{_PLUS}] {_WORD}{{1,3}}){{0,8}}) {_EITHER} ({_WORD})", f"$1 {_BEFORE} $2")
    forward = f"[{_BEFORE}{_BEFORE_LIST}{_BEFORE_ONE}{_BEFORE_CHARACTERS}]"
    return (
        after_portuguese,
        after_portuguese,
        (f" no ( {MARK}?{_spaced(lists.AFTER_IN_THE)} |{_ANY}{{1,4}}?{portuguese})", " _no_ $1"),
        (f" ({_spaced(lists.FALSE_TRIGGERS)}) ", " _$1_ "),
        (f" {_spaced(lists.BEFORE_A_LIST)} ", f" {_BEFORE_LIST} "),
        (f" {_spaced(lists.AFTER)} ", f" {_AFTER} "),
        (f" {_spaced(lists.AFTER_CHARACTERS)} ", f" {_AFTER_CHARACTERS} "),
        (f" {_spaced([*lists.AFTER_IF_LAST, *lists.BEFORE_UNLESS_LAST])} {last}", f" {_AFTER} $1"),
        (f" {_spaced(lists.BEFORE_UNLESS_LAST)} ", f" {_BEFORE_LIST} "),
        (f" {_spaced(lists.BEFORE_CHARACTERS)} ", f" {_BEFORE_CHARACTERS} "),
        (f" {_spaced(lists.AFTER_UNLESS_FIRST)} ", f" {_EITHER} "),
        *[sign_first] * 3,
        (f" {_EITHER} ( {MARK}?loc )", f" {_BEFORE_ONE} $1"),
        (f" with  {_EITHER} ", f" with  {_BEFORE} "),
        (_EITHER, _AFTER),
        (f" {_spaced(lists.BEFORE)} ", f" {_BEFORE} "),
        (f" {_spaced(lists.BEFORE_ONE_WORD)} ", f" {_BEFORE_ONE} "),
        (f" {_spaced(lists.AND)} ", " & "),
        (f" {_spaced(lists.OR)} ", f" {_OR} "),
        (f" ({_spaced(lists.TURNS)}) ", " _$1_ "),
        (f"({forward} ) _([^ _]+)_ ", "$1 $2 "),  # as in "no dx of asthma"
        (f"(?: {_spaced(TITLES)} (?: \\. )?)+(?: [a-z] (?: \\. )?){{0,2}}{_WORD}", " . "),
    )


def _scopes() -> Rules:
    """Bracket the words that each trigger negates."""
    words = f"{_WORD}{{1,5}}(?: [/{_OR}] {_WORD}{{1,4}})*"
    short = f"(?:{_WORD} (?:of|de|di) {_WORD}|{_WORD}{{1,2}})"
    item = f"{short}(?: / {short})*"
    end = f"( [^ ]*[_{_SYMBOLS}][^ ]* )"
    to_or = f"(?: , {item})+(?: , )? {_OR} {words}"
    characters = f"{_WORD}{{1,12}}"
    before = f"[{_BEFORE}{_BEFORE_LIST}]"
    # A list's last item must be whole, so its match takes in the next symbol, which may start another list.
    lists_twice = [
        (f" {_BEFORE_LIST} ({words}(?:(?: , | & | ,  & ){item})+){end}", " ‹ $1 › $2"),
        (
            f" {_BEFORE} ({short}(?: & {_WORD}|(?: , {_WORD}){{2,}})){end}",
            " ‹ $1 › $2",
        ),
    ] * 2
    return (
        (f" {before} ({words}{to_or})", " ‹ $1 › "),
        *lists_twice,
        (f" {before} ({words})", " ‹ $1 › "),
        (f" {_BEFORE_ONE} ({_WORD}(?: [/{_OR}] {_WORD})*)", " ‹ $1 › "),
        (f" {_BEFORE_CHARACTERS} (?: , )?({characters}(?: [/、] {characters})*)", " ‹ $1 › "),
        (f"( \\. )((?:{_WORD} , ){{0,6}}{_WORD} [&{_OR}] {_WORD}) {_AFTER} ", "$1 ‹ $2 › "),
        (f"((?:{_WORD} [/{_OR}] ){{0,6}}{short}) {_AFTER} ", " ‹ $1 › "),
        (f"({_WORD}) {_AFTER_ONE} ", " ‹ $1 › "),
        (f"((?:{_WORD}{{1,6}} / ){{0,4}}{_WORD}{{1,8}}) {_AFTER_CHARACTERS} ", " ‹ $1 › "),
        (f"[{_TRIGGERS}]", " . no . "),  # one that reaches nothing is the answer itself
        (f"[&{_OR}{_PLUS}、]", ","),
        ("[_/]", ""),
    )


TEXT_RULES: Rules = (*_cleaning(), *_signs(), *_into_words(), *_triggers(), *_scopes())
