"""Rows of every shape, with the text that spreadsheets and XML find awkward."""

from hypothesis import strategies as st

from scoring.core.cases import Case, Setup, ToolCall, Turn
from scoring.core.outcomes import AgentProfile, Reply, Row, outcome_of
from scoring.core.steps import AgentFailure

AWKWARD = [
    *("007", "NA", "=1+1", "'=1", "-5", " x ", "a\r\nb", "a\rb", '{"a": 1}', "[1]", "1e5", "東京 😀", '"', "a;b\tc"),
    *(
        "_x000D_",
        "_x005F_x0041_",
        "<r>a&b</r>",
        "<r>\x01_x0041_</r>",
        "\x1b[0m",
        "\ufeff",
        "\uffff",
        "question",
        "\x85",
    ),
]
text = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=8)
words = text.filter(bool)
names = text.filter(lambda name: "\0" not in name)
values = st.recursive(
    text | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner | st.none(), max_size=2) | st.dictionaries(text, inner | st.none(), max_size=2),
    max_leaves=3,
)
objects = st.dictionaries(text, values, max_size=2)
calls = st.lists(
    st.builds(ToolCall, words, objects, st.none() | values)
    | st.builds(ToolCall, words, result=st.none() | values, args_captured=st.just(False)),
    max_size=2,
)
turns = st.builds(Turn, values, st.none() | words, st.none() | calls, st.none() | words, objects)
replies = st.builds(Reply, st.none() | values, calls, st.lists(text, max_size=2), st.none() | words)
events = st.lists(st.builds(lambda said: {"author": "user", "content": {"parts": [{"text": said}]}}, text), max_size=2)
setups = st.builds(
    lambda user, earlier, approve, recorded: Setup(user, earlier, approve, recorded and bool(user)).or_none(),
    *(names, events, st.none() | st.booleans(), st.booleans()),
)
counts = st.none() | st.integers(0, 10**6)


@st.composite
def rows(draw):
    asked = draw(st.lists(turns, min_size=1, max_size=3))
    case = Case(draw(names), asked, draw(st.dictionaries(names, names, max_size=2)), draw(objects))
    case.setup = draw(st.none() | setups)
    answered = draw(st.lists(replies, max_size=len(asked)))
    failure = draw(
        st.none() | st.builds(AgentFailure, st.sampled_from(["crash", "timeout"]), words.map("Error: {}".format))
    )
    if not (answered or failure):
        return Row(case)
    return Row(
        case,
        outcome_of(
            answered,
            failure,
            seconds=draw(st.none() | st.integers(0, 10**7).map(lambda milliseconds: milliseconds / 1000)),
            input_tokens=draw(counts),
            output_tokens=draw(counts),
            model=draw(st.none() | names.filter(bool)),
            agents=draw(st.lists(st.builds(AgentProfile, text, text, st.lists(objects, max_size=1)), max_size=1)),
        ),
    )
