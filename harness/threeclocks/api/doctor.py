"""Checking the engine, images, keys and endpoints, with no paid call."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from threeclocks.analysis.command_results import SetupCheck, Status
from threeclocks.api import blocking
from threeclocks.errors import BadInput, nearest
from threeclocks.models import failures
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.http.transport import NETWORK_ERRORS
from threeclocks.models.keys import Secrets
from threeclocks.models.model_warnings import model_warnings
from threeclocks.models.prices import is_priced
from threeclocks.models.server_info import model_list
from threeclocks.models.server_info.context_size import context_warning
from threeclocks.places import DEFAULT_DB
from threeclocks.results.display import ResultList
from threeclocks.runner.plan_warnings import PRICE_HINT
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import Backend
from threeclocks.spans.names import SIMULATED_HEADER
from threeclocks.spec.catalog import find_tasks
from threeclocks.spec.experiment import Source, load
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json, providers
from threeclocks.spec.task import Task
from threeclocks.store import database
from threeclocks.text import count, listed

StatusAndDetail = tuple[Status, str]


def check_setup(
    experiment: Source | None = None,
    *,
    db: Path | str = DEFAULT_DB,
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
) -> list[SetupCheck]:
    """Checks this machine, and an experiment's tasks and endpoints.

    Without an experiment it checks the bundled tasks, and says which providers' keys are set.
    """
    loaded = None if experiment is None else load(experiment)
    tasks = loaded.tasks if loaded else find_tasks(["*"], Path.cwd(), "tasks")
    kind = loaded.sandbox if loaded else "docker"

    async def run_checks() -> list[SetupCheck]:
        # A task that wants the network is sound. Whether to trust it is a question for `run`.
        permissions = Permissions.of(
            allow_network=True, allow_env=allow_env, build_secrets=build_secrets
        )
        opening = open_backend(kind, "doctor", permissions)
        results = [_check_git(), _check_database(Path(db)), *await _check_sandboxes(opening, tasks)]
        wanting = [task.name for task in tasks if task.workspace.network]
        if wanting and not allow_network:
            detail = f"wanted by {listed(wanting, 3)}. If you trust that, add --allow-network."
            results.append(SetupCheck("network", "note", detail))
        if loaded is None:
            return [*results, _check_keys()]
        for arm in loaded.arms:
            for model in arm.models:
                results += await _check_model(
                    f"arm {arm.name}", model, own_agent=not arm.external_agent
                )
        if loaded.judge:
            results += await _check_model("judge", loaded.judge, own_agent=False)
        return results

    return ResultList(blocking.run(run_checks()))


def _check_git() -> SetupCheck:
    if path := shutil.which("git"):
        return SetupCheck("git", "ok", path)
    return SetupCheck("git", "failed", "Not found. Install git.")


def _check_database(db: Path) -> SetupCheck:
    try:
        database.check(db)
    except BadInput as error:
        return SetupCheck("database", "failed", str(error))
    return SetupCheck("database", "ok", f"{db} can be written")


def _check_keys() -> SetupCheck:
    with_key = [
        provider.name
        for provider in providers().values()
        if os.environ.get(provider.api_key_env or "")
    ]
    if with_key:
        return SetupCheck("keys", "ok", f"set for {', '.join(with_key)}")
    return SetupCheck("keys", "note", "none is set; the demo needs none")


async def _check_sandboxes(
    opening: AbstractAsyncContextManager[Backend], tasks: Sequence[Task]
) -> list[SetupCheck]:
    try:
        async with opening as backend:
            ready = 0
            for task in tasks:
                await backend.check(task)
                if await backend.is_prepared(task):
                    ready += 1
            warnings = await backend.warnings(tasks)
    except BadInput as error:
        return [SetupCheck("sandbox", "failed", str(error))]
    kind = backend.facts["sandbox"]
    facts = ", ".join(f"{key} {value}" for key, value in backend.facts.items())
    checks = [SetupCheck("sandbox", "ok", f"{kind}: {facts}")]
    detail = f"made for {ready} of {count(len(tasks), 'task')}"
    if ready == len(tasks):
        checks.append(SetupCheck("images", "ok", detail))
    else:
        checks.append(SetupCheck("images", "note", f"{detail}; the rest are made on first use"))
    checks += [SetupCheck("images", "note", warning) for warning in warnings]
    if kind == "docker":
        from threeclocks.sandbox.docker.registry import missing_helpers  # it loads Docker's SDK

        for program in missing_helpers():
            detail = f"{program} is not installed, so its logins are skipped"
            checks.append(SetupCheck("logins", "note", detail))
    return checks


async def _check_model(name: str, model: Model, *, own_agent: bool) -> list[SetupCheck]:
    secrets = Secrets()
    findings = await _check_endpoint(model, secrets)
    checks = [SetupCheck(name, status, secrets.scrub(detail)) for status, detail in findings]
    checks += [
        SetupCheck(name, "note", warning) for warning in model_warnings(model, own_agent=own_agent)
    ]
    if not is_priced(model):
        checks.append(SetupCheck(name, "note", f"{model.name} has no known price. {PRICE_HINT}"))
    return checks


async def _check_endpoint(model: Model, secrets: Secrets) -> list[StatusAndDetail]:
    if model.simulation:
        return [("ok", "simulated model")]
    try:
        async with Endpoint(model, secrets, stall_seconds=10) as endpoint:
            if model.provider.cloud:
                return [("note", f"{model.provider.name} has no free request to try its key with")]
            finding, entry = await _check_model_list(endpoint)
            if finding[0] == "failed":
                return [finding]
            warning = await context_warning(endpoint, model_list.context_tokens(entry or {}))
            return [finding, ("note", warning)] if warning else [finding]
    except BadInput as error:
        return [("failed", str(error))]
    except NETWORK_ERRORS as error:
        return [("failed", f"{model.base_url} cannot be reached ({error}). Check 'base_url'.")]


async def _check_model_list(endpoint: Endpoint) -> tuple[StatusAndDetail, Json | None]:
    """What the endpoint's list says of the model, and the model's entry in it."""
    model, url = endpoint.model, endpoint.model.base_url
    response = await endpoint.look_up(model_list.list_url(model))
    if not response.is_success:
        failure = failures.refusal(response.status_code, response.headers, response.text)
        if response.status_code in (400, 401) and failure.kind == "key":
            return ("failed", f"{url} refused the key ({failure}). Check 'api_key_env'."), None
        return ("note", f"{url} answers, but lists no models ({failure.summary})"), None
    if SIMULATED_HEADER in response.headers:
        return ("ok", f"{url} answers, with a simulated model"), None
    if (listing := await model_list.read_list(endpoint, response)) is None:
        return ("note", f"{url} answers, but not with a list of models"), None
    is_complete = listing.is_complete_for(model)
    entry = listing.card_of(model)
    if is_complete and not entry:
        entry = await model_list.card_by_name(endpoint)
    if entry:
        return ("ok", f"{url} answers, and lists {model.id}"), entry
    hint = nearest(model.id, listing.ids) if listing.cards else "It lists none."
    if is_complete:
        return ("failed", f"{model.where}.model: {url} does not list {model.id}. {hint}"), None
    return ("note", f"{url} does not list {model.id}, but may serve it all the same. {hint}"), None
