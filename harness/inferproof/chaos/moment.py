"""When in a call's life a fault strikes."""

from enum import StrEnum


class Moment(StrEnum):
    BEFORE_CONNECT = "before-connect"
    BEFORE_FIRST_TOKEN = "before-first-token"  # the request has arrived, and nothing has been sent back
    AFTER_HEADERS = "after-headers"  # the 200 has been sent, and no text
    MID_STREAM = "mid-stream"
