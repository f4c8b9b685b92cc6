"""Where two tries part, what changed in an agent, and a run's parts, on transcripts made by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.analysis.agent_changes import AgentChange, agent_changes, sight_of
from scoring.analysis.moves import Reading, cut_off_agents
from scoring.analysis.partings import changes_behind, first_parting, harmless_spots
from scoring.analysis.parts import PartsTally
from scoring.core.outcomes import AgentMakeup, AgentProfile, Outcome
from scoring.core.steps import AGENT, MODEL, TOOL, AgentFailure, Step
from scoring.wording import blame
from scoring.wording.text_diff import merged_diff, word_diff

RAISED = AgentFailure("crash", "ValueError: no such order")


def tool(name, result=None, *steps, error=None, **arguments):
    return Step(TOOL, name, arguments, None if error else result or {}, list(steps), error=error)


def agent(name, *steps, says="Done.", **more):
    return Step(AGENT, name, output=says, steps=list(steps), **more)


def outcome(*steps, error=None):
    return Outcome(Step(steps=[agent("desk", *steps, says=None if error else "Done.")], error=error, source="plugin"))


def moves(*steps, error=None):
    return Reading().moves(outcome(*steps, error=error))


def told(before, after, *known):
    parting = first_parting(before, after, *known)
    return f"{blame.parting_cause(parting)}. {blame.parting_manner(parting, with_values=True)}"


FIND, REFUND = tool("find", {"price": 5}, order=7), tool("refund", amount=5)


@pytest.mark.parametrize(
    ("after", "sentence"),
    [
        ([FIND, tool("refund", amount=9)], "`refund`. It called `refund` with a different `amount`: 9, not 5."),
        ([REFUND], "`find`. It no longer calls `find`."),
        ([FIND], "`refund`. It no longer calls `refund`."),
        ([FIND, FIND, REFUND], "`find`. It called `find` 2 times, not 1."),
        ([FIND, tool("cancel")], "`cancel`. It called `cancel`, where the old version called `refund`."),
        (
            [tool("find", {"price": 6}, order=7), tool("refund", amount=6)],
            "`find`. `find` returned a different `price`: 6, not 5.",
        ),
    ],
)
def test_the_step_and_the_manner(after, sentence):
    found = told(moves(agent("billing", FIND, REFUND)), moves(agent("billing", *after)))
    assert found == f"broke in `billing`, at {sentence}"


def test_an_error_within_an_agent_that_is_a_tool():
    sound = moves(tool("fraud", {"result": "Fine."}, agent("fraud", tool("rate"), says="Fine.")))
    within = agent("fraud", tool("rate", error=RAISED), says=None)
    broken = moves(Step(TOOL, "fraud", {}, None, [within]), error=RAISED)
    assert told(sound, broken) == "broke in `fraud`, at `rate`. `rate` failed with `ValueError: no such order`."


def test_a_crash_outside_any_tool_is_not_taken_for_a_call_left_out():
    broken = moves(agent("billing", FIND, Step(MODEL, error=RAISED), says=None), error=RAISED)
    assert told(moves(agent("billing", FIND, REFUND)), broken).startswith("broke in `billing`. It failed")


def test_the_order_of_branches_that_ran_at_once_is_no_difference():
    left, right = agent("left", FIND), agent("right", REFUND)
    one, other = (moves(agent("both", *steps, side_by_side=True)) for steps in ((left, right), (right, left)))
    assert first_parting(one, other) is None and blame.parting_cause(None) == blame.SAME_STEPS


def test_times_wording_and_what_differs_in_passing_cases_too_are_passed_over():
    def version(number, amount):
        found = tool("find", {"at": 1_800_000_000.5 + number, "server": f"s{number}"})
        return moves(agent("scout", found, says=f"Words {number}"), agent("billing", tool("refund", amount=amount)))

    harmless = harmless_spots([(version(1, 5), version(2, 5))])
    assert first_parting(version(1, 5), version(2, 9), [], harmless).step_name == "refund"
    assert first_parting(version(1, 5), version(2, 9)).fields == ["server"]


def test_the_wording_of_a_changed_agent_goes_before_what_an_unchanged_one_made_of_it():
    def version(words, amount):
        return moves(agent("scout", says=words), agent("billing", tool("refund", amount=amount)))

    changes = [AgentChange("other", "model"), AgentChange("scout", "instruction")]
    parting = first_parting(version("It is 5.", 5), version("It is 9.", 9), changes)
    assert (blame.parting_cause(parting), changes_behind(parting, changes)) == (
        "broke in `scout`, at the answer",
        changes[1:],
    )


def test_a_branch_that_was_cut_off_is_not_blamed_for_its_siblings_crash():
    old = outcome(agent("both", agent("audit", FIND, tool("log")), agent("billing", REFUND), side_by_side=True))
    branches = agent("audit", FIND, says=None), agent("billing", tool("refund", error=RAISED, amount=5), says=None)
    new = outcome(agent("both", *branches, side_by_side=True), error=RAISED)
    reading = Reading(unknown_agents=cut_off_agents(new))
    assert told(reading.moves(old), reading.moves(new)).startswith("broke in `billing`, at `refund`. `refund` failed")


def test_a_changed_agents_wording_is_not_blamed_for_a_crash():
    old = moves(agent("greeter", says="Hi."), agent("billing", REFUND))
    new = moves(agent("greeter", says="Hello."), agent("billing", tool("refund", error=RAISED, amount=5)), error=RAISED)
    assert first_parting(old, new, [AgentChange("greeter", "instruction")]).step_name == "refund"


def test_a_wrong_state_change_is_blamed_before_what_follows_from_it():
    def version(amount):
        saved = Step(TOOL, "save", {}, {}, state_change={"amount": amount})
        return moves(agent("intake", saved), agent("billing", tool("pay", {"paid": amount})))

    assert told(version(5), version(9)) == "broke in `intake`, at `save`. `save` saved a different `amount`: 9, not 5."


@pytest.mark.parametrize(("any_order", "parts"), [(True, False), (False, True)])
def test_the_order_of_calls_made_at_once_counts_only_for_a_check_of_order(any_order, parts):
    one, other = (
        Reading(any_order=any_order).moves(outcome(Step(MODEL), *c)) for c in ((FIND, REFUND), (REFUND, FIND))
    )
    assert bool(first_parting(one, other)) == parts


def test_a_later_turn_does_not_count_the_agents_above_the_one_that_holds_it():
    first, later = agent("desk", Step(MODEL), agent("billing", handed_over=True)), agent("desk", agent("billing", FIND))
    tally = PartsTally()
    tally.add(0, Outcome(Step(steps=[first, later])), True)
    assert [(use.name, use.calls) for use in tally.parts] == [("desk", 1), ("billing", 2), ("find", 1)]
    assert [name for _, name in tally.routes[0].stops] == ["desk", "billing", "find"]


def test_a_sub_agents_opposite_answer_is_more_than_wording():
    old = moves(agent("policy", says="Allowed."), agent("billing", REFUND))
    new = moves(agent("policy", says="Not allowed."), agent("billing"))
    changes = [AgentChange("billing", "instruction"), AgentChange("policy", "instruction")]
    assert told(old, new, changes) == (
        'broke in `policy`, at the answer. It answered "Not allowed.", where the old version answered "Allowed.".'
    )


def test_a_tool_that_no_longer_asks_for_approval():
    denied = Step(TOOL, "refund", {"amount": 5}, {"error": "Rejected."}, approval="denied")
    harmless = harmless_spots([(moves(denied), moves(REFUND))])
    assert told(moves(denied), moves(REFUND), [], harmless).endswith("`refund` ran without asking for approval.")
    assert "failed with" in told(moves(denied), moves(tool("refund", error=RAISED, amount=5)))


def test_a_workflows_router_is_blamed_for_its_route():
    old, new = (moves(agent("classify", says={"route": way}), agent(way)) for way in ("escalate", "pay"))
    assert first_parting(old, new).move.agent == "classify"


def test_a_renamed_root_is_the_same_agent():
    assert agent_changes(profile("shop_v1"), profile("shop_v2", "Other.")) == [
        AgentChange("shop_v2", "instruction", "", "Help.", "Other.")
    ]


def test_arguments_that_were_not_recorded_are_no_difference():
    assert first_parting(moves(REFUND), moves(Step(TOOL, "refund"))) is None


TREES = st.recursive(
    st.builds(tool, st.sampled_from("abc"), n=st.integers(0, 1)) | st.just(tool("a", error=RAISED)),
    lambda inner: st.builds(
        lambda name, steps: agent(name, *steps), st.sampled_from("xy"), st.lists(inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(TREES, max_size=3), st.lists(TREES, max_size=3), st.booleans())
def test_tries_part_exactly_if_their_steps_differ(one, other, crashed):
    parting = first_parting(moves(*one), moves(*other, error=RAISED if crashed else None))
    assert (parting is None) == (one == other and not crashed)
    assert parting is None or blame.parting_manner(parting).endswith(".")


def profile(name, instructions="Help.", tools=(), **makeup):
    return {name: AgentProfile(name, instructions, list(tools), AgentMakeup(**{"model": "flash"} | makeup))}


def test_every_kind_of_change_to_an_agent():
    find = {"name": "find", "description": "Find.", "parametersJsonSchema": {"properties": {"id": {"type": "string"}}}}
    before = profile("desk", tools=[find, {"name": "old"}], code={"find": "1", "old": "1"}) | profile("gone")
    tools = [{"name": "find", "description": "Look."}, {"name": "new"}]
    after = profile(
        "desk", "Be brief.", tools, model="pro", settings={"temperature": 1}, code={"find": "2", "new": "1"}
    )
    assert list(map(blame.change_line, agent_changes(before, after))) == [
        "The instruction of `desk` changed. [-Help-] {+Be brief+}.",
        "`desk` gained the tool `new`.",
        "`desk` lost the tool `old`.",
        "The description of the tool `find` changed, in `desk`. [-Find-] {+Look+}.",
        "The parameters of the tool `find` changed, in `desk`. [-id (string, optional)-]",
        "The model of `desk` changed. [-flash-] {+pro+}",
        "The setting `temperature` of `desk` changed. {+1+}",
        "The code of `find` changed, in `desk`.",
        "The agent `gone` is gone.",
    ]


def test_what_one_side_did_not_record_is_no_change():
    whole = profile("desk", code={"before_model_callback": "1"}) | profile("inner", hidden=True)
    for lesser in ({"desk": AgentProfile("desk", "Help.")}, profile("desk", model="")):
        assert agent_changes(whole, lesser) == agent_changes(lesser, whole) == [] and sight_of(whole, lesser) == "told"
    assert sight_of(whole, {}) == "none"


def test_one_word_of_a_long_instruction_is_shown_with_its_line():
    lines = [f"Rule {number} is to do thing {number}." for number in range(2000)]
    after = "\n".join(lines).replace("do thing 1200.", "skip thing 1200.")
    assert merged_diff("\n".join(lines), after) == [
        *[("Rule 1200 is to ", ""), ("do", "del"), (" ", ""), ("skip", "ins"), (" ", "")],
        *[("thing 1200.\n", "")],
    ]


@given(st.text("ab .\n東"), st.text("ab .\n東"))
def test_a_diff_joins_back_to_both_texts(before, after):
    assert ["".join(text for text, _ in pieces) for pieces in word_diff(before, after)] == [before, after]


def test_parts_and_routes_add_up():
    asked = Step(MODEL, model="gemini-2.5-flash", input_tokens=1000, output_tokens=0)
    inner = tool("fraud", None, agent("fraud", asked, seconds=1.0))
    tally = PartsTally()
    tally.add(0, outcome(asked, agent("billing", FIND, FIND, inner, seconds=2.0)), True)
    tally.add(1, outcome(asked, agent("billing", FIND, inner, seconds=4.0)), False)
    tally.add(2, outcome(tool("find", {"status": "error"}), Step(MODEL, model="own", input_tokens=5)), None)
    parts = {(use.is_agent, use.name): use for use in tally.parts}
    billing, desk, find = parts[True, "billing"], parts[True, "desk"], parts[False, "find"]
    assert (billing.calls, billing.seconds, find.calls, find.errors, find.seconds, desk.errors) == (2, 6, 4, 1, None, 1)
    assert desk.cost == pytest.approx(2 * billing.cost) and desk.unpriced and not billing.unpriced
    assert [([name for _, name in route.stops], route.positions, route.pass_rate) for route in tally.routes] == [
        (["desk", "billing", "find", "fraud"], [0, 1], 0.5),
        (["desk", "find"], [2], None),
    ]
