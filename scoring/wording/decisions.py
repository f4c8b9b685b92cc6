"""A decision's headline, what its cases could not have shown, and what would settle a Hold."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import get_args

import numpy as np

from scoring.analysis.comparison import ScorerComparison
from scoring.analysis.crashes import NO_CRASH
from scoring.analysis.decision import Choice, Ground, Kind
from scoring.analysis.settling import ChangedCases, Proof, stored_tries_needed
from scoring.core.tables import Array
from scoring.core.text import counted
from scoring.wording import grounds as words
from scoring.wording import sentences
from scoring.wording.figures import percent, percents
from scoring.wording.grounds import Setting, every

SAME_CODE = "Both runs are of the same code, so what differs is luck, data or settings."
WORDS: dict[Choice, str] = {"ship": "Ship", "hold": "Hold", "stop": "Don't ship"}
FALLS = ("worse", "broke", "fell", "unsettled")
_CHECKS_IN_A_HEADLINE = 2
_REMEDIES = {
    "unfinished": "Finishing the runs would settle it.",
    "errors": "Once their cause is mended, scoring those again would settle it.",
    "no shared cases": "Run both versions on the same cases, with the same checks.",
    "other settings": "Score both runs with the same settings.",
    "missing cases": "Run both versions on the same cases.",
    "lost coverage": "Read those answers. If they are empty, mend the agent, or add a check that fails them.",
    "other crashes": "Mend those crashes, or run the old version on the same cases to see whether they are new.",
    "unchecked": "Give those cases something to expect, or add a check that can score them.",
    "must pass": "Give every must-pass case something to expect, or add a check that can score it.",
    "no yardstick": "Mend those cases, or set a minimum pass rate in the rules.",
    "min_pass_rate": "Score the run with that check, or change the rules.",
    "max_drop": "Score both runs with that check, or change the rules.",
}


def in_order(grounds: Sequence[Ground]) -> list[Ground]:
    """Sort grounds as they are told: the gravest first, crashes after quality, and larger falls before smaller."""

    def place(ground: Ground) -> tuple[int, bool, int, float]:
        fall = ground.compared.difference if ground.compared else 0.0
        side = ground.scorer is NO_CRASH and ground.kind in FALLS
        kind = get_args(Kind).index(ground.kind)
        return -list(WORDS).index(ground.choice), side and ground.choice == "stop", kind, fall + 2 * side

    return sorted(grounds, key=place)


def main_fact(choice: Choice, grounds: Sequence[Ground], setting: Setting, where: Callable[[Array], str]) -> str:
    """Write what follows the decision's word. `grounds` are in order; `where` says at which step cases broke."""
    lead = grounds[0]
    if choice == "ship":
        told = _ship_facts(grounds, setting) if setting.baseline else _lone_facts(grounds, setting)
    elif lead.kind in FALLS:
        told = _fall_facts([g for g in grounds if g.choice == choice and g.kind in FALLS], setting, where)
    elif lead.kind == "no yardstick":
        failing = counted(len(_cases_in([g for g in grounds if g.kind == lead.kind])), "case")
        told = f"{failing} failed, and there is no earlier version or minimum to judge that by"
    else:
        told = words.facts(lead, setting)
    return f"{told}."


def rejected_before(version: str) -> str:
    """Warn that the same code has already been stopped."""
    return f"The same code ran as {version}, and that was Don't ship. Go by that, unless its data has changed."


def blind_spots(setting: Setting, *, repeats: int) -> list[str]:
    """Say what a Ship could have missed."""
    compared = [changed.compared for changed in setting.checks if changed.compared.scorer is not NO_CRASH]
    if not compared:
        rated = [found for found in setting.summary.values() if found.interval]
        return [
            f"From {counted(least.scored_cases, 'case')}, the pass rate on others like them could be as low as "
            f"{percent(least.interval[0])}."
            for least in sorted(rated, key=lambda found: found.interval or ())[:1]
            if least.interval
        ]
    unclear, told = [one for one in compared if one.verdict == "unclear"], []
    widest = max(unclear or compared, key=lambda one: one.detectable)
    if unclear:
        few = f"This holds for {'this case' if widest.paired == 1 else f'these {widest.paired} cases'} alone."
        told.append(
            f"{few} So few say little about other questions."
            if widest.paired <= sentences.FEW
            else sentences.what_it_would_take(widest)
        )
    if repeats == 1 and widest.paired <= sentences.FEW:
        told.append("A case that now fails only some of the time can slip through one try.")
    return told


def remedies(grounds: Sequence[Ground], setting: Setting, *, recorded: bool, most: int, stored_only: bool) -> list[str]:
    """Say what would settle each of a Hold's grounds."""
    told: list[str] = []
    for ground in (ground for ground in grounds if ground.choice == "hold"):
        if ground.kind not in FALLS:
            told.append(_REMEDIES.get(ground.kind, "Run an agent that reports it, with a model of known price."))
        elif recorded:
            told.append(
                "Recorded answers cannot be tried again here. Five recorded tries of each changed case on both "
                "versions would settle it, and so would running the agents from Scoredeck."
            )
        else:
            told += _more_tries(ground, setting, most, stored_only)
    return list(dict.fromkeys(told))


def _more_tries(ground: Ground, setting: Setting, most: int, stored_only: bool) -> Iterator[str]:
    changed = setting.changed(ground)
    if len(changed.found(Proof.OPEN)):
        yield "Trying the changed cases again would show whether this is luck."
    elif stored_only:
        needed = counted(stored_tries_needed(setting.checks, most), "try", "tries")
        yield (
            f"{setting.baseline} could not be run again, and its stored tries cannot prove this. It would take a "
            f"baseline with {needed} of each case that all pass, or the old version as a folder or a git commit."
        )
    elif len(changed.found(Proof.SPOILT)):
        yield (
            "Neither version passed the fresh tries. If the agent's tools change something outside it, such as a "
            "database, that has to be put back between tries."
        )
    else:
        yield f"The limit of {counted(most, 'fresh try', 'fresh tries')} a case was reached. More may settle it."


def _fall_facts(falls: Sequence[Ground], setting: Setting, where: Callable[[Array], str]) -> str:
    lead = falls[0]
    assert lead.compared
    alike = [g for g in falls if (g.scorer is NO_CRASH) == (lead.scorer is NO_CRASH)]
    cases, paired = _cases_in(alike), max(g.compared.paired for g in alike if g.compared)
    # Fresh tries that bear a fall out, short of proof, leave little room for luck.
    unproven = (
        ", and more tries have not cleared that" if _is_borne_out(setting.changed(lead)) else ", which may be luck"
    )
    doubt = unproven if lead.choice == "hold" else ""
    if (
        lead.kind in ("broke", "unsettled")
        or lead.scorer is NO_CRASH
        or paired <= sentences.FEW
        or len(cases) == paired
    ):
        some = every(paired) if len(cases) >= paired else f"{len(cases):,} of {paired:,} cases"
        return f"{some} {'crashed' if lead.scorer is NO_CRASH else 'broke'}{where(cases)}{doubt}"
    fallen = [ground.compared for ground in alike if ground.compared and ground.kind == lead.kind]
    return f"{'the pass rate fell' if doubt else f'{setting.candidate} is worse'} {_rates(fallen)}{doubt}"


def _is_borne_out(changed: ChangedCases) -> bool:
    return changed.tried_again and not len(changed.found(Proof.OPEN))


def _ship_facts(grounds: Sequence[Ground], setting: Setting) -> str:
    checks = [changed for changed in setting.checks if changed.compared.scorer is not NO_CRASH]
    paired, suspects = max(changed.compared.paired for changed in checks), _cases_in(grounds, "no worse")
    better = sorted((c.compared for c in checks if c.compared.verdict == "better"), key=lambda c: -c.difference)
    if better:
        return f"{setting.candidate} is better {_rates(better)}"
    if len(suspects):
        return f"nothing is clearly worse, though {len(suspects):,} of {paired:,} cases may have broken"
    fixed = reduce(np.union1d, (c.found(Proof.CONFIRMED, Proof.OPEN, Proof.UNPROVEN, fell=False) for c in checks))
    flaky = reduce(np.union1d, (c.found(Proof.FLAKY, fell=fell) for c in checks for fell in (True, False)))
    if not len(flaky) and not any(found.failed for found in setting.summary.values()):
        told = f"{every(paired)} {'passes' if paired == 1 else 'pass'}"
        return told + f", {len(fixed):,} more than before" * (len(fixed) > 0)
    more = [f"{len(fixed):,} got better"] * (len(fixed) > 0)
    more += [f"{len(flaky):,} {'is' if len(flaky) == 1 else 'are'} flaky"] * (len(flaky) > 0)
    return sentences.listed(["no case broke", *more])


def _lone_facts(grounds: Sequence[Ground], setting: Setting) -> str:
    scored = max(found.scored_cases for found in setting.summary.values())
    if failing := len(_cases_in(grounds, "no worse")):
        return f"{setting.candidate} meets the rules, though {counted(failing, 'case')} failed"
    return f"{every(scored)} {'passes' if scored == 1 else 'pass'}"


def _rates(moved: Sequence[ScorerComparison]) -> str:
    told = []
    for compared in moved[:_CHECKS_IN_A_HEADLINE]:
        before, after = percents(float(compared.before.mean()), float(compared.after.mean()))
        told.append(f"at {compared.scorer.activity} (from {before} to {after})")
    more = len(moved) - len(told)
    return sentences.listed(told + [f"at {counted(more, 'more check')}"] * (more > 0))


def _cases_in(grounds: Sequence[Ground], kind: Kind | None = None) -> Array:
    chosen = [ground.positions for ground in grounds if kind in (None, ground.kind)]
    cases: Array = np.unique(np.concatenate([np.zeros(0, int), *chosen]))
    return cases
