"""Keeps one comment on the pull request up to date."""

import http.client
import itertools
import json
import os
import urllib.error
import urllib.request
from typing import Any

from verdicts import Outcome, annotate

LONGEST_COMMENT = 65_536
PAGE_SIZE = 100
# Whom the workflow's token writes as. Anyone else could have copied the marker.
AUTHOR = "github-actions[bot]"


def call(method: str, path: str, body: str | None = None) -> Any:
    request = urllib.request.Request(
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues/{path}",
        data=None if body is None else json.dumps({"body": body}).encode(),
        headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def find_comment(number: int, marker: str) -> int | None:
    for page in itertools.count(1):
        comments = call("GET", f"{number}/comments?per_page={PAGE_SIZE}&page={page}")
        for comment in comments:
            is_ours = (comment["user"] or {}).get("login") == AUTHOR
            if is_ours and comment["body"].startswith(marker):
                return comment["id"]
        if len(comments) < PAGE_SIZE:
            break
    return None


def update_comment(number: int, identity: str, outcome: Outcome) -> None:
    """A failure is only a warning: the verdict does not depend on the comment."""
    marker = f"<!-- graphplace {identity} -->"
    body = f"{marker}\n{outcome.markdown(LONGEST_COMMENT - len(marker) - 1)}"
    try:
        if (existing := find_comment(number, marker)) is None:
            call("POST", f"{number}/comments", body)
        else:
            call("PATCH", f"comments/{existing}", body)
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError) as error:
        is_denied = isinstance(error, urllib.error.HTTPError) and error.code in (403, 404)
        fix = " It needs `pull-requests: write`, which forks and Dependabot do not get."
        annotate(
            "warning",
            f"The comment was not written or updated ({error}).{fix if is_denied else ''} "
            "The job's summary has the result.",
        )
