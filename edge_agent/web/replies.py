"""The forms that the API's answers take."""

from urllib.parse import quote

import msgspec
from starlette.responses import Response

from edge_agent.errors import StethosError


class Refusal(msgspec.Struct, frozen=True):
    """The body of every answer that is not a success."""

    cause: str
    repair: str


def json_reply(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def refusal(error: StethosError, status: int, headers: dict[str, str] | None = None) -> Response:
    return json_reply(Refusal(error.cause, error.repair), status, headers)


def download(content: bytes, name: str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name)}"
    return Response(content, headers={"Content-Disposition": disposition}, media_type=media_type)
