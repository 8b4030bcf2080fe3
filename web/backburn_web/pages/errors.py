from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import Request, Response

from backburn_web.api.problems import explain, problem_response
from backburn_web.pages.rendering import render, see

_ADVICE = {
    403: "If you need this, ask an admin for the role.",
    404: "Check the address, or find it from a list.",
    500: "Try again. If it goes on, show the server's log to whoever runs Backburn.",
    503: "Agents are denied until it is back. Try again in a moment.",
}


def error_page(request: Request, error: Exception) -> Response:
    if "json" in request.headers.get("accept", ""):  # the page's own script shows these in place
        return problem_response(error)
    status, detail = explain(error)
    if status == 401 and "authorization" not in request.headers:
        here = request.url.path + f"?{request.url.query}" * bool(request.url.query)
        return see("/login?" + urlencode({"next": here if request.method == "GET" else "/"}))
    advice = _ADVICE.get(status, "Go back, change it and try again.")
    return render(
        request, "error.html", status, title=HTTPStatus(status).phrase, detail=detail, advice=advice
    )
