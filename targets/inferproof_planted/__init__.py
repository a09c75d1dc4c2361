"""A proxy that plants named defects, and correct dialects, in any correct endpoint. See docs/planting.md."""

from inferproof_planted.call import Call
from inferproof_planted.catalogue import catalogue, select
from inferproof_planted.choices import choices_of, message_of, set_text, text_of
from inferproof_planted.events import DONE, Cut, Event, Events, Json, encode
from inferproof_planted.hooks import Plant, defect, dialect
from inferproof_planted.launch import RunningProxy, start_planted
from inferproof_planted.reply import Pieces, Reply
from inferproof_planted.routes import CHAT, LEGACY, MESSAGES, RESPONSES, TEXT, having

__all__ = [
    "CHAT",
    "DONE",
    "LEGACY",
    "MESSAGES",
    "RESPONSES",
    "TEXT",
    "Call",
    "Cut",
    "Event",
    "Events",
    "Json",
    "Pieces",
    "Plant",
    "Reply",
    "RunningProxy",
    "catalogue",
    "choices_of",
    "defect",
    "dialect",
    "encode",
    "having",
    "message_of",
    "select",
    "set_text",
    "start_planted",
    "text_of",
]
