import os
import subprocess

import orjson
import pytest

from tests.browser import clipped
from tests.http.pages import TOKENS, expect, unlock
from tests.http.servers import in_process

SESAME = {"Authorization": "Bearer sesame"}
_TERMS = """section => [...section.querySelectorAll("dt")]
    .filter((term) => term.nextSibling.textContent.includes("."))
    .map((term) => term.textContent)"""


def run_examples(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator("h3").first).to_have_text("POST /predict")
    calls = page.locator("pre").all_inner_texts()
    assert len(calls) == 7
    env = {"PATH": os.environ["PATH"], "STREAM_NB_HTTP_TOKEN": "sesame"}
    for call in calls:
        subprocess.run(f"{call} --fail", shell=True, env=env, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("settings", "learned", "afterwards"),
    [
        ({}, ["it's $HOME", "b"], {"it's $HOME": 2, "b": 1}),
        ({}, [], {}),
        ({"classes": ["billing", "login"]}, [], {"billing": 1}),
        ({"mail": True, "tenant_field": "user"}, ["0", "1"], {"0": 2, "1": 1}),
    ],
)
def test_the_examples_run_and_make_no_new_class(page, tmp_path, settings, learned, afterwards):
    with in_process(tmp_path, text_field=["the user's.text"], **settings) as server:
        server.learn(*[{"the user's.text": name, "label": name} for name in learned])
        run_examples(page, server)
        assert server.model.class_counts == afterwards


def test_an_example_names_a_class_only_to_someone_with_a_token(page, tmp_path):
    with in_process(tmp_path, **TOKENS) as server:
        server.http.post("/learn", json={"text": "x", "label": "okapi"}, headers=SESAME)
        run_examples(page, server)
        expect(page.locator("#login")).to_contain_text("Authorization: Bearer")
        assert "okapi" not in server.http.get("/openapi.json").text
        assert server.model.class_counts == {"okapi": 1}
        page.goto(server.url)
        unlock(page, "peek")
        run_examples(page, server)
        assert server.model.class_counts == {"okapi": 2}


def keys_of(value):
    """All the keys of a reply, but those that are a user's words or the reasons of errors."""
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if not isinstance(value, dict):
        return set()
    maps = {"proba", "words", "input", "errors", "reporters", "tenants", "unsure_kinds", "gone"}
    return {*value, *keys_of([inner for key, inner in value.items() if key not in maps])}


def test_every_key_and_status_of_a_reply_is_explained(screen, tmp_path):
    settings = {"tenant_field": "user", "copy_field": ["user"], "reporter_field": "by"}
    message = {"id": "a", "text": "free lunch", "user": "ann"}
    lessons = [
        {"text": "lunch", "label": "ham"},
        {"text": "free", "label": "spam"},
        message | {"id": "b", "label": "ham"},
        message,
        {"id": "nobody", "label": "ham"},
        {"id": "b", "label": None},
        {"text": "zebra"},
        *[{"text": f"lunch {n}", "label": "spam", "by": "r", "user": str(n)} for n in range(4)],
        {},
    ]
    with in_process(tmp_path, explain=True, unsure_below=1, **settings, **TOKENS) as server:
        screen.goto(f"{server.url}/docs")
        expect(screen.locator("h3")).to_have_count(7)
        assert clipped(screen) == []
        bodies = [lessons, message, {}, [{}] * 1001]
        for title in screen.locator("h3").all_inner_texts():
            method, path = title.split()
            replies = [
                server.http.request(verb, path, json=body, headers=headers)
                for body in (bodies if method == "POST" else [None])
                for verb in (method, "PUT")
                for headers in (SESAME, {}, {"Origin": "https://other.example"})
            ]
            seen = {str(reply.status_code) for reply in replies}
            for reply in replies if path != "/metrics" else ():
                content = orjson.loads(reply.content)
                seen |= keys_of(content) - {"error"}
                if path == "/learn" and isinstance(content, list):
                    seen |= {receipt["status"] for receipt in content if "status" in receipt}
            section = screen.locator("section", has=screen.get_by_role("heading", name=title))
            assert seen - set(section.evaluate(_TERMS)) == set(), title
        expect(screen.locator("section", has_text="Errors").first).to_contain_text("one key, error")
