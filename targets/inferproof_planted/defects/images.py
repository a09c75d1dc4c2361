"""Pictures that are lost, miscounted or mishandled."""

from inferproof_planted import CHAT, Call, Json, Reply, defect, having
from inferproof_planted.picture_parts import pictures, turns, url_of, write_over

ROUTES = having("messages")
_PNG_HEADER = len("data:image/png;base64,") + 32  # up to the end of the width and height


@defect.request("images.not-dropped", on=ROUTES)
def pictures_dropped(call: Call) -> None:
    """Pictures are left out, and the text is answered."""
    write_over(pictures(call))


@defect.request("images.not-dropped", on=ROUTES)
def pictures_become_a_note(call: Call) -> None:
    """The model reads a short note in place of each picture."""
    write_over(pictures(call), " [image omitted]")


@defect.request("images.each-read", on=ROUTES)
def only_the_last_picture(call: Call) -> None:
    """Of several pictures in a message, only the last reaches the model."""
    for turn in turns(call):
        write_over([part for part in pictures(call) if any(part is own for own in turn["content"])][:-1])


@defect.request("images.each-read", on=ROUTES)
def earlier_pictures_dropped(call: Call) -> None:
    """Only the last turn keeps its pictures."""
    last = [part for turn in turns(call)[-1:] for part in turn["content"]]
    write_over([part for part in pictures(call) if part not in last])


@defect.request("images.tool-result", on=ROUTES)
def tool_result_picture_dropped(call: Call) -> None:
    """A tool's result keeps only its text."""
    write_over(pictures(call, "tool"))


@defect.request("images.tool-message", on=CHAT)
def tool_message_picture_dropped(call: Call) -> None:
    """A `tool` message keeps only its text."""
    write_over(pictures(call, "tool"))


@defect.request("images.not-text", on=ROUTES)
def tool_result_picture_as_text(call: Call) -> None:
    """A picture in a tool's result reaches the model as base64 text."""
    for part in pictures(call, "tool"):
        write_over([part], url_of(part))


@defect.around("images.billed", on=ROUTES)
async def pictures_are_free(call: Call) -> Reply:
    """The prompt's count is that of its text."""
    reply = await call.forward()
    if pictures(call) and reply.body.get("usage"):
        write_over(pictures(call))
        usage: Json = reply.body["usage"]
        counted = (await call.forward()).body["usage"]["prompt_tokens"]
        usage |= {"prompt_tokens": counted, "total_tokens": counted + usage["completion_tokens"]}
        usage.pop("prompt_tokens_details", None)
    return reply


@defect.request("images.own-answer", on=ROUTES)
def pictures_cached_by_their_header(call: Call) -> None:
    """A cache knows a picture by its first bytes, so one of the same size passes for an earlier one."""
    for part in pictures(call):
        part["image_url"]["url"] = call.state.setdefault(url_of(part)[:_PNG_HEADER], url_of(part))


@defect.request("images.formats", on=ROUTES)
def webp_refused(call: Call) -> Reply | None:
    """A WebP picture gets 400."""
    webp = any(url_of(part).startswith("data:image/webp") for part in pictures(call))
    return Reply.refusal(400, "Failed to load the image.") if webp else None


@defect.request("images.no-server-error", on=ROUTES)
def text_only_model_answers_500(call: Call) -> Reply | None:
    """A request with a picture gets 500."""
    return Reply.refusal(500, "Image input is not supported by this model.") if pictures(call) else None


@defect.reply("images.bad-refused", on=ROUTES)
def bad_picture_gets_500(reply: Reply, call: Call) -> Reply | None:
    """A picture that cannot be decoded gets 500."""
    return Reply.refusal(500, "cannot identify image file") if reply.status == 400 and pictures(call) else None


@defect.around("images.bad-refused", on=ROUTES)
async def bad_picture_skipped(call: Call) -> Reply:
    """A picture that cannot be decoded is left out, and the text is answered."""
    reply = await call.forward()
    if reply.status != 400 or not pictures(call):
        return reply
    write_over(pictures(call))
    return await call.forward()
