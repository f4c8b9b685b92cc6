"""ADK's own ROUGE tokenizer, loaded alone and remembered word by word."""

import builtins
import re
import unicodedata
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

_MOST_WORDS = 100_000
_LONGEST_WORD = 40
# Letters that are a token each whatever stands beside them. Cutting there lets the memo serve unspaced text.
_SINGLES = "\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fa\uac00-\ud7a3"
_PIECES = re.compile(f"[{_SINGLES}]|[^{_SINGLES}]+")


class _Placeholders:
    def __init__(self, **given: Any) -> None:
        vars(self).update(given)

    def __getattr__(self, name: str) -> type:
        return object


def _load_alone(package: str, file: str, **given: Any) -> ModuleType:
    """Run one file of a library. What it imports from its own package or from NLTK is `given`, or a placeholder.

    Importing these files as usual takes three times as long as a small run: the packages' `__init__` files bring in
    SciPy, scikit-learn, NLTK and most of ADK, none of which the tokenizer uses.
    """

    def import_little(name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
        return _Placeholders(**given) if level or name.startswith("nltk") else __import__(name, fromlist=names)

    found = find_spec(package)
    assert found and found.origin
    spec = spec_from_file_location(f"{__name__}.{Path(file).stem}", Path(found.origin).parent / file)
    assert spec and spec.loader
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_little}
    spec.loader.exec_module(module)
    return module


@cache
def _adk_rouge() -> ModuleType:
    porter = _load_alone("nltk", "stem/porter.py")
    tokenizers = _load_alone("rouge_score", "tokenizers.py", porter=porter)
    return _load_alone("google.adk", "evaluation/final_response_match_v1.py", tokenizers=tokenizers)


@cache
def _tokenizer() -> Any:
    return _adk_rouge()._UnicodeAwareTokenizer(use_stemmer=True)


class _Memo(dict[str, tuple[str, ...]]):
    def __missing__(self, word: str) -> tuple[str, ...]:
        if word.isascii():
            # Numbers and ids seldom repeat, and no stemming rule touches a word that ends in a digit.
            if word[-1].isdigit() and word.isalnum():
                return (word.lower(),)
        elif len(pieces := _PIECES.findall(unicodedata.normalize("NFKC", word))) > 1:
            return tuple(chain.from_iterable(map(self.__getitem__, pieces)))
        found = tuple(_tokenizer().tokenize(word))
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = found
        return found


_tokens_of_word = _Memo()


def tokens(text: str) -> list[str]:
    """Tokenize a text exactly as ADK's ROUGE does."""
    found: list[str] = []
    for word in text.split():
        found += _tokens_of_word[word]
    return found


def pieces(text: str) -> list[str]:
    """Cut the text where the tokenizer would, with nothing dropped or normalised."""
    adk = _adk_rouge()
    starts, previous = [], ""
    for position, char in enumerate(text):
        if not adk._is_word_char(char):
            kind = "gap"
        elif unicodedata.category(char).startswith("M") and previous not in ("", "gap"):
            continue
        else:
            kind = "single" if adk._is_cjk(char) or adk._is_non_spaced_script(char) else "word"
        if kind != previous or kind == "single":
            starts.append(position)
        previous = kind
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=False)]
