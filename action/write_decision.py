"""Writes the run's decision to the job's summary, its outputs and the pull request."""

import os
import sys

import requests

import threeclocks
from job import Job, annotate, append, set_outputs
from pull_request import event_pull_request, put_comment
from threeclocks.report.formats import markdown
from threeclocks.report.views.run.report import run_view

# GitHub takes 65,536 characters in a comment, and 1 MiB in a summary.
_COMMENT_CHARACTERS, _SUMMARY_CHARACTERS = 60_000, 250_000
_NOT_STARTED = "## threeclocks\n\n**No decision, since the run did not start.** The log says why.\n"
_INCOMPLETE = "The run is incomplete. Re-run the job to finish it, which pays for no trial twice."


def shortened(text: str, most_characters: int) -> str:
    """The report without its folded tables if it is too long, and then without its last lines."""
    if len(text) <= most_characters:
        return text
    unfolded = text.partition("<details>")[0]
    kept = unfolded[:most_characters].rpartition("\n")[0]
    return f"{kept}\n\nThe rest is too long to show here. `threeclocks report --full` has it.\n"


def footer() -> str:
    """Says which commit was measured, since the comment outlives it."""
    repository = f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
    workflow_run = f"{repository}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    return f"\nFrom [this workflow run]({workflow_run}), on commit {os.environ['GITHUB_SHA']}.\n"


def publish(job: Job, text: str) -> None:
    append("GITHUB_STEP_SUMMARY", shortened(text, _SUMMARY_CHARACTERS))
    if job.comment and (number := event_pull_request()):
        comment = shortened(text, _COMMENT_CHARACTERS) + footer()
        try:
            put_comment(number, job.key, comment, os.environ["TOKEN"])
        except requests.RequestException as error:
            annotate(
                "warning",
                f"The comment could not be written ({error}). The job needs the permission "
                "'pull-requests: write', which it never has for a pull request from a fork.",
            )


def main() -> None:
    job = Job.load()
    run = job.own_run()
    if run is None:
        publish(job, _NOT_STARTED)  # in place of an older commit's decision
        return
    report = threeclocks.get_report(run.run, db=job.db)
    text = markdown.render(run_view(report))
    set_outputs(run=run.run)
    if run.status != "complete":
        publish(job, f"> [!WARNING]\n> {_INCOMPLETE}\n\n{text}")
        annotate("error", _INCOMPLETE)
        sys.exit(3)
    publish(job, text)
    if len(report.choices) != 1:  # one arm has no decision, and a sweep has one for each level
        if job.fail_on:
            annotate("error", "fail-on: it needs at least two arms, and one level of concurrency.")
            sys.exit(2)
        return
    choice = report.choices[0]
    set_outputs(verdict=choice.verdict, arm=choice.arm)
    if choice.verdict in job.fail_on:
        annotate("error", choice.sentence)
        sys.exit(1)


if __name__ == "__main__":
    main()
