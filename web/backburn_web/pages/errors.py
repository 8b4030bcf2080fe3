from urllib.parse import urlencode, urlunsplit

from fastapi import Request, Response

from backburn_web.api.problems import problem_of, problem_response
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
    problem = problem_of(error)
    if problem.status == 401 and "authorization" not in request.headers:
        here = urlunsplit(("", "", request.url.path, request.url.query, ""))
        return see("/login?" + urlencode({"next": here if request.method == "GET" else "/"}))
    advice = _ADVICE.get(problem.status, "Go back, change it and try again.")
    return render(
        request,
        "error.html",
        problem.status,
        title=problem.title,
        detail=problem.detail,
        advice=advice,
    )
