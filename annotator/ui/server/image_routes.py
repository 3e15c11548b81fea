"""The routes that images are loaded from, and their addresses.

A rater's address is made of their own id for the item, so it says nothing of the image or its file,
and is of no use to anyone else. Addresses are relative, so that they work behind a proxy.
"""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Text
from annotator.domain.transcript import images_in
from annotator.files.images import Image
from annotator.rating.images import image_for_lead, image_for_rater
from annotator.ui.server.gate import RATERS_IMAGES
from annotator.ui.server.served_study import ServedStudy

LEADS_IMAGES = "/_annotator/lead/image/"
# No image stays in a browser's cache on disk, and no other site can show one.
_HEADERS = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}


def rater_addresses(handle: str, ticket: str, text: Text) -> dict[str, str]:
    """Return the address of each of an item's images, by its digest."""
    return {
        digest: f".{RATERS_IMAGES}{handle}/{ticket}/{number}"
        for number, digest in enumerate(images_in(text))
    }


def lead_addresses(text: Text) -> dict[str, str]:
    return {digest: f".{LEADS_IMAGES}{digest}" for digest in images_in(text)}


def image_routes(served: ServedStudy) -> list[Route]:
    def for_rater(request: Request) -> Image | None:
        handle, ticket, number = request.path_params.values()
        rater = request.state.people.get(handle)
        return image_for_rater(served.path, rater, ticket, number) if rater else None

    def for_lead(request: Request) -> Image | None:
        return image_for_lead(served.path, request.path_params["digest"])

    def route(path: str, find: Callable[[Request], Image | None]) -> Route:
        def respond(request: Request) -> Response:
            try:
                image = find(request)
            except AnnotatorError as error:
                return PlainTextResponse(served.report(error), 503, _HEADERS)
            if image is None:
                return PlainTextResponse("There is no such image.", 404, _HEADERS)
            return Response(image.data, headers=_HEADERS, media_type=image.media_type)

        return Route(path, respond)

    return [
        route(RATERS_IMAGES + "{handle}/{ticket}/{number:int}", for_rater),
        route(LEADS_IMAGES + "{digest}", for_lead),
    ]
