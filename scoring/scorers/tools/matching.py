"""Which actual tool call answers which expected one.

A set of actual calls is an integer with one bit for each, so long trajectories are paired a machine word at a time.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from scoring.core.cases import FRAMEWORK_TOOLS, ToolCall

# Position among the expected calls -> position among the actual ones.
CallPairs = dict[int, int]


class MatchRules(Struct, frozen=True):
    order_matters: bool
    extras_fail: bool
    args: str
    ignore_tools: frozenset[str]
    ignore_arg_names: frozenset[str]

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> MatchRules:
        """Read a scorer's options. With no `match_type` they are ToolCallF1's: any order, and extra calls count."""
        match_type = options.get("match_type")
        return cls(
            order_matters=match_type in ("EXACT", "IN_ORDER"),
            extras_fail=match_type in ("EXACT", None),
            args=options.get("args", "exact"),
            ignore_tools=FRAMEWORK_TOOLS.union(options.get("ignore_tools", ())),
            ignore_arg_names=frozenset(options.get("ignore_arg_names", ())),
        )

    def compared(self, call: ToolCall) -> dict[str, Any]:
        """Return the arguments that count."""
        if self.args == "ignore":
            return {}
        if not self.ignore_arg_names:
            return call.args
        return {name: value for name, value in call.args.items() if name not in self.ignore_arg_names}

    def differing(self, expected: ToolCall, actual: ToolCall) -> list[str]:
        """Name the arguments that count and differ between the two calls."""
        wanted, given = self.compared(expected), self.compared(actual)
        names = [name for name, value in wanted.items() if name not in given or given[name] != value]
        return names + [name for name in given if name not in wanted] if self.args == "exact" else names


def pair_calls(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], rules: MatchRules
) -> tuple[CallPairs, CallPairs, CallPairs]:
    """Pair the calls: matches in order, matches out of order, and calls of one tool whose arguments differ."""
    if all(e.name == a.name and e.args == a.args for e, a in zip(expected, actual, strict=False)):
        return {position: position for position in range(min(len(expected), len(actual)))}, {}, {}
    index = _Index(actual, rules)
    matches = [index.matching(call) for call in expected]
    longest = _longest_in_order(matches, len(actual))
    paired = _most_in_any_order(matches, longest)
    in_order = {e: a for e, a in paired.items() if longest.get(e) == a}
    moved = {e: a for e, a in paired.items() if e not in in_order}
    return in_order, moved, _near_misses(expected, actual, paired, index)


class _Index:
    def __init__(self, actual: Sequence[ToolCall], rules: MatchRules) -> None:
        self.rules = rules
        self._named: defaultdict[str, int] = defaultdict(int)
        self._sized: defaultdict[int, int] = defaultdict(int)
        self._given: defaultdict[tuple[str, Hashable], int] = defaultdict(int)
        for position, call in enumerate(actual):
            bit, arguments = 1 << position, rules.compared(call)
            self._named[call.name] |= bit
            self._sized[len(arguments)] |= bit
            for name, value in arguments.items():
                self._given[name, _hashable(value)] |= bit

    def _sharing(self, call: ToolCall) -> list[int]:
        return [self._given[name, _hashable(value)] for name, value in self.rules.compared(call).items()]

    def matching(self, call: ToolCall) -> int:
        sharing = self._sharing(call)
        found = self._named[call.name]
        for calls in sharing:
            found &= calls
        return found & self._sized[len(sharing)] if self.rules.args == "exact" else found

    def closest(self, call: ToolCall, among: int) -> int | None:
        """A rare value, such as an id, says more about which call was meant than a common one."""
        found = self._named[call.name] & among
        for calls in sorted(self._sharing(call), key=int.bit_count):
            found = found & calls or found
        return _first(found) if found else None


def _hashable(value: Any) -> Hashable:
    """Equal exactly when the JSON values are equal in Python, which is ADK's test."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _first(calls: int) -> int:
    return (calls & -calls).bit_length() - 1


def _longest_in_order(matches: Sequence[int], width: int) -> CallPairs:
    """The bit-parallel longest common subsequence: a row's zero bits mark where its length grows."""
    everything = (1 << width) - 1
    rows = [everything]
    for calls in matches:
        hits = rows[-1] & calls
        rows.append(((rows[-1] + hits) | (rows[-1] - hits)) & everything)
    pairs: CallPairs = {}
    before = everything
    for position in reversed(range(len(matches))):
        grown = ~rows[position + 1] & before
        if grown.bit_count() > (~rows[position] & before).bit_count():
            pairs[position] = grown.bit_length() - 1
            before = (1 << pairs[position]) - 1
    return pairs


def _most_in_any_order(matches: Sequence[int], start: CallPairs) -> CallPairs:
    """A maximum matching. Under `args=subset` a loose expectation may have to give up its call to a strict one."""
    pairs = dict(start)
    owners = {a: e for e, a in pairs.items()}
    taken = sum(1 << a for a in owners)
    hopeless = 0
    for root in range(len(matches)):
        if root in pairs:
            continue
        seen, queue = hopeless, [root]
        wanted_by: dict[int, int] = {}
        for seeker in queue:
            if free := matches[seeker] & ~taken:
                call = _first(free)
                taken |= 1 << call
                while seeker != root:
                    owners[call], pairs[seeker], call = seeker, call, pairs[seeker]
                    seeker = wanted_by[call]
                owners[call], pairs[root] = root, call
                break
            while unseen := matches[seeker] & ~seen:
                call = _first(unseen)
                seen |= 1 << call
                wanted_by[call] = seeker
                queue.append(owners[call])
        else:
            hopeless = seen
    return pairs


def _near_misses(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], paired: CallPairs, index: _Index
) -> CallPairs:
    free = ~sum(1 << a for a in paired.values())
    distances = {
        e: len(index.rules.differing(call, actual[a]))
        for e, call in enumerate(expected)
        if e not in paired and (a := index.closest(call, free)) is not None
    }
    pairs: CallPairs = {}
    for e in sorted(distances, key=distances.__getitem__):
        if (a := index.closest(expected[e], free)) is not None:
            pairs[e] = a
            free &= ~(1 << a)
    return pairs
