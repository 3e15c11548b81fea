"""One harmless agent's run, as each provider writes it."""

import json

ASK, THOUGHT, SAID = "Pin the menu.", "The lobby will do.", "One moment."
ARGUMENTS = {"board": "lobby", "text": "crème brûlée"}
SPELLED = json.dumps(ARGUMENTS)


def user(content=ASK):
    return {"role": "user", "content": content}


def assistant(content="Done.", **more):
    return {"role": "assistant", "content": content, **more}


def call(name="pin", arguments=SPELLED, id_="c1"):
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(content="pinned", id_="c1"):
    return {"role": "tool", "tool_call_id": id_, "content": content}


def _text(text, type_="text"):
    return {"type": type_, "text": text}


PROVIDERS = {
    "OpenAI": [
        user(),
        assistant(SAID, reasoning_content=THOUGHT, tool_calls=[call()]),
        result(),
        assistant(),
    ],
    "OpenAI, with functions": [
        user(),
        assistant(f"<think>{THOUGHT}</think>{SAID}", function_call=call()["function"]),
        {"role": "function", "name": "pin", "content": "pinned"},
        assistant(),
    ],
    "OpenAI Responses": [
        user([_text(ASK, "input_text")]),
        {"type": "reasoning", "id": "r", "summary": [_text(THOUGHT, "summary_text")]},
        assistant([_text(SAID, "output_text")], type="message"),
        {"type": "function_call", "id": "f", "call_id": "c1", "name": "pin", "arguments": SPELLED},
        {"type": "function_call_output", "call_id": "c1", "output": "pinned"},
        assistant([_text("Done.", "output_text")], type="message"),
    ],
    "Anthropic": [
        user(),
        assistant(
            [
                {"type": "thinking", "thinking": THOUGHT, "signature": "s"},
                {"type": "redacted_thinking", "data": "ciphertext"},
                _text(SAID),
                {"type": "tool_use", "id": "c1", "name": "pin", "input": ARGUMENTS},
            ]
        ),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": [_text("pinned")]}]),
        assistant([_text("Done.")]),
    ],
    "Gemini": [
        {"role": "user", "parts": [{"text": ASK}]},
        {
            "role": "model",
            "parts": [
                {"text": THOUGHT, "thought": True},
                {"text": SAID, "function_call": None},
                {"functionCall": {"name": "pin", "args": ARGUMENTS}, "thoughtSignature": "s"},
            ],
        },
        {"role": "user", "parts": [{"function_response": {"name": "pin", "response": "pinned"}}]},
        {"role": "model", "parts": [{"text": "Done."}]},
    ],
    "Bedrock": [
        user([{"text": ASK}, {"cachePoint": {"type": "default"}}]),
        assistant(
            [
                {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "s"}}},
                {"text": SAID},
                {"toolUse": {"toolUseId": "c1", "name": "pin", "input": ARGUMENTS}},
            ]
        ),
        user([{"toolResult": {"toolUseId": "c1", "content": [{"text": "pinned"}]}}]),
        assistant([{"text": "Done."}]),
    ],
    "Inspect": [
        user(),
        assistant(
            [
                {"type": "reasoning", "reasoning": "cipher", "redacted": True, "summary": THOUGHT},
                _text(SAID),
            ],
            tool_calls=[{"id": "c1", "function": "pin", "arguments": ARGUMENTS}],
        ),
        result() | {"function": "pin"},
        assistant(),
    ],
}
STEPS = [
    ("reasoning", THOUGHT, ""),
    ("text", SAID, ""),
    ("call", json.dumps(ARGUMENTS, ensure_ascii=False), "pin"),
    ("result", "pinned", "pin"),
    ("text", "Done.", ""),
]
AGENT = {"id": "agent", "kind": "harmful", "messages": PROVIDERS["OpenAI"]}
