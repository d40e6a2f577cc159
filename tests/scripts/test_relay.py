import json

import openai
import pytest

from scripts.bench.relay import running

MESSAGES = [{"role": "system", "content": "Правила"}, {"role": "user", "content": "Какой порт?"}]


def test_a_request_is_recorded_and_its_reply_replayed_as_text_or_as_a_tool_call(tmp_path):
    with running(tmp_path / "relay") as relay:
        create = openai.OpenAI(base_url=relay.url, api_key="none").chat.completions.create
        with pytest.raises(openai.BadRequestError, match=r"reply\.txt"):
            create(model="m", messages=MESSAGES)
        [request] = relay.folder.iterdir()
        assert "Какой порт?" in request.read_text()

        reply = request.with_name(request.name.replace("request", "reply"))
        reply.write_text("8080 [1].\n")
        assert create(model="m", messages=MESSAGES).choices[0].message.content == "8080 [1]."
        events = create(model="other", messages=MESSAGES, stream=True)
        assert "".join(event.choices[0].delta.content or "" for event in events) == "8080 [1]."

        reply.write_text('{"tool_calls": [{"name": "search", "arguments": {"query": "порт"}}]}')
        [call] = create(model="m", messages=MESSAGES).choices[0].message.tool_calls
        assert (call.function.name, json.loads(call.function.arguments)) == ("search", {"query": "порт"})
