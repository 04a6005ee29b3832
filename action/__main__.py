"""The last step of action.yml. Its exit status is 1 if a gate fails, and 2 if one cannot run."""

import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from comment import update_comment
from gates import DEFAULT_CONFIG, Gates
from trees import git, has_commit
from verdicts import VERDICTS, Outcome, Problem, code

# GitHub drops a step's summary of over 1 MiB.
LONGEST_SUMMARY = 1_000_000


def switch(name: str) -> bool:
    value = os.environ.get(f"INPUT_{name.upper()}", "true")
    if value not in ("true", "false"):
        raise Problem(f"the input `{name}`", f"'{value}' is not a choice", "write true or false")
    return value == "true"


def base_of_pull_request(pull: dict[str, Any]) -> str:
    head = pull["head"]["sha"]
    # From the object, as a shallow clone hides parents from other commands.
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0].splitlines()
    parents = [line.split()[1] for line in header if line.startswith("parent ")]
    # GitHub's merge, which may be with a later commit than the event names.
    if parents[1:] == [head]:
        return parents[0]
    # As under pull_request_target, where the base would be compared with itself.
    if head not in git("rev-list", "HEAD").split():
        fix = "use the event pull_request, and actions/checkout without `ref`"
        raise Problem("the checkout", f"it lacks the pull request's commit {head[:7]}", fix)
    return pull["base"]["sha"]


def fetch_base(event: dict[str, Any]) -> str | None:
    if "pull_request" in event:
        base = base_of_pull_request(event["pull_request"])
    elif "merge_group" in event:
        base = event["merge_group"]["base_sha"]
    else:
        return None
    if not has_commit(base):
        is_shallow = git("rev-parse", "--is-shallow-repository").strip() == "true"
        options = ["--no-tags", "--no-recurse-submodules", *["--depth=1"] * is_shallow]
        fix = "let actions/checkout keep its credentials, or give it `fetch-depth: 2`"
        git("fetch", *options, "origin", base, fix=fix)
    return base


def judge(event: dict[str, Any], graphs: list[str], config: str, outcome: Outcome) -> None:
    if not graphs:
        raise Problem("the input `graph`", "it is empty", "name a graph, such as train.pb")
    with_diff = switch("diff")
    base = fetch_base(event)
    if base:
        head = event.get("pull_request", {}).get("head", {}).get("sha") or "HEAD"
        outcome.notes.append(f"Commit {code(head[:7])}, with the gates of {code(base[:7])}.")
    else:
        outcome.notes.append("This is no pull request, so it is only checked, under its own gates.")
    with tempfile.TemporaryDirectory(dir=os.environ.get("RUNNER_TEMP")) as folder:
        gates = Gates(Path(folder), base, config, outcome)
        for graph in graphs:
            gates.judge(graph, with_diff)


def main() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    graphs = [line.strip() for line in os.environ["INPUT_GRAPH"].splitlines() if line.strip()]
    config = os.environ.get("INPUT_CONFIG") or DEFAULT_CONFIG
    outcome, with_comment = Outcome(), True
    try:
        with_comment = switch("comment")
        judge(event, graphs, config, outcome)
    except Problem as problem:
        outcome.add_problem("The Action", str(problem))
    except Exception as error:  # Or an earlier "passed" would stay in the comment.
        outcome.add_problem("The Action", f"error: {type(error).__name__}: {error}")

    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(outcome.markdown(LONGEST_SUMMARY))
    if with_comment and "pull_request" in event:
        # Each use of the Action has a comment of its own.
        use = [os.environ["GITHUB_WORKFLOW"], os.environ["GITHUB_JOB"], config, *graphs]
        identity = hashlib.sha256(json.dumps(use).encode()).hexdigest()[:16]
        update_comment(event["pull_request"]["number"], identity, outcome)
    print(f"graphplace {VERDICTS[outcome.status]}; the job's summary has the report.")
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
