"""Inline pictures, on each route that takes them."""

import base64
import dataclasses
import io

import pytest
from PIL import Image

from inferproof_reference.engines.simulated import start_simulated
from tests.support.gateway import GOOD

QUESTION = "What colour is the picture? Answer with one word."
ROUTES = ["chat/completions", "responses", "messages"]


def picture(colour="red", size=(64, 64), kind="PNG", keep=None):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()[:keep]).decode()}"


def show(client, route, *urls, text=QUESTION, cap=30):
    body = {"model": client.model, "temperature": 0}
    if route == "responses":
        parts = [*({"type": "input_image", "image_url": url} for url in urls), {"type": "input_text", "text": text}]
        return client.post(route, json=body | {"input": [{"role": "user", "content": parts}], "max_output_tokens": cap})
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    if route == "messages":
        parts = [{"type": "image", "source": source(url)} for url in urls]
    content = [*parts, {"type": "text", "text": text}]
    return client.post(route, json=body | {"messages": [{"role": "user", "content": content}], "max_tokens": cap})


def source(url):
    media_type, inline, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": media_type, "data": data} if inline else {"type": "url", "url": url}


def text_of(reply):
    body = reply.json()
    if "choices" in body:
        return body["choices"][0]["message"]["content"]
    return body.get("output", [body])[0]["content"][0]["text"]


@pytest.mark.parametrize("route", ROUTES)
def test_pictures_are_seen_in_order_billed_and_held_to_the_window(client, route):
    def billed(*urls):
        return client.charges(request_id=show(client, route, *urls).headers["x-request-id"])[0]["prompt_tokens"]

    colours = ["yellow", "green", "black", "blue", "white", "red"]
    urls = [picture(each, kind=kind) for each, kind in zip(colours, ["PNG", "JPEG", "WEBP"] * 2, strict=True)]
    assert text_of(show(client, route, *urls)) == ", ".join(colours)
    assert text_of(show(client, route, picture("blue", kind="GIF"))) == "blue"
    assert len({text_of(show(client, route, url, text="Describe it.")) for url in urls[:2]}) == 2
    assert (billed(picture()) - billed(), billed(picture(size=(320, 65))) - billed()) == (16 + 4, 16 + 30)
    overflow = show(client, route, *[picture(size=(1024, 1024))] * 4)
    assert (overflow.status_code, "error;desc=tokenizer" in overflow.headers["Server-Timing"]) == (400, True)


@pytest.mark.parametrize("route", ROUTES)
def test_a_bad_picture_never_reaches_the_engine(bench, route):
    engine = bench.engine(GOOD)
    client = bench.gateway(engine)
    for urls, words in [
        (["data:image/png;base64,not base64!"], "not base64"),
        (["data:image/png;base64,aGVsbG8="], "none of PNG"),
        ([picture(keep=90)], "cut short"),
        ([picture(size=(8001, 1))], "8000 pixels"),
        ([picture()] * 101, "at most 100"),
        ([f"{engine.facts.base_url}/picture.png"], "not fetched"),
    ]:
        reply = show(client, route, *urls)
        assert reply.status_code == 400
        assert words in reply.json()["error"]["message"]
        assert ("'input[0]" if route == "responses" else "'messages[0].content") in reply.json()["error"]["message"]
    assert engine.bodies == []


def test_a_text_only_model_refuses(bench, tmp_path):
    with start_simulated(tmp_path, vision=False) as engine:
        clients = [bench.gateway(engine), bench.gateway(bench.engine(GOOD), models={"toy": {"vision": False}})]
        for reply in (show(client, route, picture()) for client in clients for route in ROUTES):
            assert (reply.status_code, "does not support images" in reply.text) == (400, True)


def test_a_guess_at_a_pictures_cost_refuses_nothing(bench):
    engine = bench.engine(GOOD)
    client = bench.gateway(dataclasses.replace(engine.facts, tokenizer=None))
    assert show(client, "messages", picture(size=(1024, 1024)), cap=9999).status_code == 200
    assert "max_tokens" not in engine.bodies[0]


def test_a_moderations_url_screens_pictures(bench):
    def verdict(body):
        hits = [item == {"type": "image_url", "image_url": {"url": picture("red")}} for item in body["input"]]
        results = [{"flagged": hit, "categories": {"red": hit}, "category_scores": {"red": int(hit)}} for hit in hits]
        return 200, {"results": results}, {}

    judge, engine = bench.engine(verdict), bench.engine(GOOD)
    client = bench.gateway(engine, moderation={"classifier": "url", "url": judge.facts.base_url})
    for route in ROUTES:
        assert "content filter" in show(client, route, picture("blue"), picture("red")).text
    assert engine.bodies == []
    assert show(client, "messages", picture("blue")).status_code == 200
    [result] = client.sdk.moderations.create(input=[{"type": "image_url", "image_url": {"url": picture()}}]).results
    assert result.flagged
    judge.script = lambda body: verdict(body) if isinstance(body["input"][0], str) else (400, {}, {})
    assert "moderation.unscreened" in show(client, "messages", picture("blue")).text


def test_unknown_fields_of_a_picture_do_not_reach_the_engine(bench):
    engine, known = bench.engine(GOOD), {"url": picture(), "detail": "low"}
    content = [{"type": "image_url", "image_url": known | {"text": "CANARY-IN-41"}}]
    bench.gateway(engine).chat(messages=[{"role": "user", "content": content}])
    assert engine.bodies[0]["messages"][0]["content"] == [{"type": "image_url", "image_url": known}]
