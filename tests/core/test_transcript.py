import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import tool_call

from evalgate.core.errors import Invalid
from evalgate.core.response import ToolCall
from evalgate.core.tool_calls import merge_calls
from evalgate.core.transcript import read_transcript

USER = {"role": "user", "content": "Where is 7?"}
SHAPES = {
    "OpenAI chat": [
        {"role": "assistant", "content": None, "tool_calls": [tool_call("find", id=7)]},
        {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        {"role": "assistant", "content": "On its way."},
    ],
    "OpenAI Responses": [
        {"type": "function_call", "id": "fc_9", "call_id": "1", "name": "find", "arguments": '{"id": 7}'},
        {"type": "function_call_output", "call_id": "1", "output": "shipped"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "On its way."}]},
    ],
    "Anthropic": [
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "1", "name": "find", "input": {"id": 7}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "shipped"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "On its way."}]},
    ],
    "LangChain": [
        {"type": "ai", "content": "", "tool_calls": [{"name": "find", "args": {"id": 7}, "id": "1"}]},
        {"type": "tool", "id": "m3", "tool_call_id": "1", "content": "shipped"},
        {"type": "ai", "content": "On its way."},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_turns(shape):
    turns = read_transcript([USER, *SHAPES[shape]] * 2)
    expected = ("Where is 7?", "On its way.", (ToolCall("find", {"id": 7}, "shipped", "1"),))
    assert [(turn.input, turn.output, turn.tool_calls) for turn in turns] == [expected] * 2


def test_a_call_in_an_unknown_shape_is_not_dropped():
    with pytest.raises(Invalid, match="message 2: it holds a tool call or result in an unknown shape"):
        read_transcript([USER, {"role": "assistant", "content": [{"toolUse": {"name": "refund"}}]}])


CALLS = st.lists(st.builds(ToolCall, st.sampled_from("ab"), st.sampled_from([None, {}, {"x": 1}])), max_size=5)


@given(CALLS, CALLS)
def test_two_accounts_of_a_turn_lose_no_call_and_count_none_twice(seen, told):
    merged = merge_calls(seen, told)
    for name in "ab":
        counts = [sum(call.name == name for call in calls) for calls in (seen, told, merged)]
        assert counts[2] == max(counts[:2])
