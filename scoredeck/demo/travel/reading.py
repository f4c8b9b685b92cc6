"""Picks the facts out of a message in English, Japanese or Chinese, by keywords. It can be fooled."""

import re
from dataclasses import dataclass, field, replace
from datetime import date

from scoredeck.demo.travel.habits import Habits
from scoredeck.demo.travel.world import CITIES, YEAR

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MONTH = "|".join(MONTHS)
_DATE = re.compile(rf"(\d+)(?:st|nd|rd|th)? (?:of )?({_MONTH})|({_MONTH}) (\d+)|(\d+)月(\d+)[日号]")
_NIGHTS = re.compile(r"(\d+|one|two|three|four|five|[一二两三四五])[ -]?(?:night|泊|晚)", re.IGNORECASE)
_NUMBERS = {
    word: number
    for number, words in enumerate(("one 一", "two 二 两", "three 三", "four 四", "five 五"), 1)
    for word in words.split()
}
# The first that matches wins.
_INTENTS = {
    "cancel": "cancel|キャンセル|取消",
    "baggage": "bag|luggage|suitcase|荷物|行李",
    "hotel": "hotel|room|stay|sleep|ホテル|宿|酒店",
    "weather": "weather|forecast|rain|umbrella|warm|cold|天気|天气",
    "booking": "booking|reservation|予約番号|订单",
    "book": r"\bbook\b|reserve|予約して|预订",
    "status": "on time|delay|late|status|gate|遅れ|准点|延误",
    "flights": "fl[iy]|plane|get to|便|航班|机票",
    "thanks": "thank|ありがとう|谢谢",
    "hello": r"\b(hello|hi)\b|こんにちは|你好",
}
_FARES = {"light": "light|ライト", "standard": "standard|スタンダード|标准", "flex": "flex|フレックス"}
# Compiled on import, which happens once, and not in each case's own copy of the agent.
_INTENT_PATTERNS = {name: re.compile(words, re.IGNORECASE) for name, words in _INTENTS.items()}
_FARE_PATTERNS = {name: re.compile(rf"(?<![a-z])(?:{words})", re.IGNORECASE) for name, words in _FARES.items()}
_JAPANESE, _CHINESE = re.compile("[ぁ-ヿ]"), re.compile("[一-鿿]")
_FLIGHT, _REFERENCE = re.compile(r"(SD\d{3})(?!\d)"), re.compile(r"([A-Z]{2}\d{4})")


@dataclass(frozen=True)
class Request:
    language: str
    intent: str | None = None
    cities: list[str] = field(default_factory=list)
    # The city that was marked as such, as in "from Oslo".
    origin: str | None = None
    dates: list[str] = field(default_factory=list)
    nights: int | None = None
    flight: str | None = None
    reference: str | None = None
    fare: str | None = None

    def after(self, earlier: Request) -> Request:
        """With whatever this message leaves out taken from an earlier one."""
        return replace(earlier, **{name: value for name, value in vars(self).items() if value})


def read(text: str, habits: Habits) -> Request:
    """Work out what a question asks for."""
    mentions = sorted(
        (text.index(name), name, city) for city, names in CITIES.items() for name in {city, *names[:2]} if name in text
    )
    nights = _first(_NIGHTS, text)
    dates = [match for match in _DATE.finditer(text) if habits.reads_month_first or not match[3]]
    return Request(
        language="ja" if _JAPANESE.search(text) else "zh" if _CHINESE.search(text) else "en",
        intent=_keyword(_INTENT_PATTERNS, text),
        cities=[city for _, _, city in mentions],
        origin=next((city for _, name, city in mentions if re.search(f"(from |从){name}|{name}から", text)), None),
        dates=[day for match in dates if (day := _date(match))],
        nights=_NUMBERS.get(nights.lower()) or int(nights) if nights else None,
        flight=_first(_FLIGHT, text),
        reference=_first(_REFERENCE, text),
        fare=_keyword(_FARE_PATTERNS, text),
    )


def _keyword(patterns: dict[str, re.Pattern[str]], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if pattern.search(text)), None)


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    return match[1] if (match := pattern.search(text)) else None


def _date(match: re.Match[str]) -> str | None:
    name = match[2] or match[3]
    month = MONTHS.index(name) + 1 if name else int(match[5])
    try:
        return date(YEAR, month, int(match[1] or match[4] or match[6])).isoformat()
    except ValueError:
        return None
