import pytest

from threeclocks.errors import BadInput
from threeclocks.spec.experiment import load_experiment

CLEAN = """\
name = "swap"
tasks = ["code/retry-backoff"]
repeats = 3
concurrency = [4]
sandbox = "docker"
[limits]
seconds = 90.5
[arms.a]
model = "anthropic/claude-sonnet-5-5"
effort = "medium"
thinking = true
[arms.b]
model = "my-model"
base_url = "http://127.0.0.1:1/v1"
api_key_env = "MY_KEY"
price = { input = 0.5, output = 1.5 }
"""
ARM = 'tasks = "code/*"\n[arms.a]\n'
OWN = f'{ARM}model = "m"\nbase_url = "http://127.0.0.1:1"\n'


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (file := tmp_path / "mon essai é.toml").write_bytes(text.encode(encoding))
        return load_experiment(file)

    return loaded


def meaning(experiment):
    arms = [
        (a.name, m.name, m.api, m.base_url, m.api_key_env, m.body, m.table.price)
        for a in experiment.arms
        for m in a.models
    ]
    return {**vars(experiment), "arms": arms}


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("name", "\ufeffname"),
        ("\n", "\r\n"),
        ("anthropic/", "Anthropic/"),
        ("/v1", "/v1/"),
        ("/v1", "/v1/chat/completions"),
        ("repeats = 3", 'repeats = "3"'),
        ("90.5", '"90.5"'),
        ("input = 0.5", 'input = "0.5"'),
        ('["code/retry-backoff"]', '"code/retry-backoff"'),
        ("code/retry-backoff", "Code/retry-backoff/"),
        ("[4]", '"4"'),
        ('"medium"', '"Medium "'),
        ('"docker"', '"Docker"'),
        ("true", '"true"'),
        ("MY_KEY", "$MY_KEY"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(load, clean, typed):
    assert meaning(load(CLEAN.replace(clean, typed))) == meaning(load(CLEAN))


def test_a_file_saved_as_utf16_means_the_same(load):
    assert meaning(load(CLEAN, "utf-16")) == meaning(load(CLEAN))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("repeats", "repeat"), "repeat: unknown key. Did you mean 'repeats'"),
        (CLEAN.replace("effort", "efort"), "arms.a.efort: unknown key. Did you mean 'effort'"),
        (CLEAN.replace("seconds", "secs"), "limits.secs: unknown key. Did you mean 'seconds'"),
        (CLEAN.replace("= 3", "= 0"), "repeats: should be greater than or equal to 1"),
        (CLEAN.replace("= 3", "= true"), "repeats: expected a number"),
        (CLEAN.replace("90.5", "nan"), "limits.seconds: should be a finite number"),
        (CLEAN.replace("anthropic/", "antropic/"), "arms.a.model: .*Did you mean 'anthropic'"),
        (CLEAN.replace("anthropic/", ""), "arms.a.model: names no provider"),
        (CLEAN.replace("backoff", "backof"), "tasks: .*Did you mean 'code/retry-backoff'"),
        (CLEAN.replace("code/retry-backoff", "tag:smok"), "tasks: .*Did you mean 'smoke'"),
        (CLEAN.replace("http://", ""), "arms.b.base_url: should be a URL"),
        (CLEAN.replace(", output = 1.5", ""), "arms.b.price.output: is missing"),
        (CLEAN.replace('"swap"', "“swap”"), "line 1.*curly quotes"),
        ('tasks = "code/*"', "arms: is missing"),
        (CLEAN.replace("code/retry-backoff", ""), "tasks: a pattern is empty"),
        (CLEAN.replace("output = 1.5", "output = 1e30"), "price.output: should be less than"),
        (f'{OWN}ca_bundle = "a\\u0000"', "arms.a.ca_bundle: holds a NUL"),
        (f"{OWN}headers = {{ Content-Length = 3 }}", "Content-Length.*is set by threeclocks"),
        (f"{OWN}thinking = 2000", "arms.a.thinking: openai-chat cannot take this"),
        (f'{OWN}cache_ttl = "1h"', "arms.a.cache_ttl: openai-chat cannot take this"),
        (f'{OWN}effort = "high"\nthinking = false', "arms.a.thinking: sets 'reasoning_effort'"),
        (f"{OWN}extra_body = {{ stream = false }}", "extra_body.stream: is set by threeclocks"),
        (f"{OWN}simulate = {{ ttft = 1 }}", "arms.a.simulate: needs"),
        (f'{OWN}region = "eu"', "arms.a.region: is only for"),
        (f'{ARM}model = "anthropic/m"\nservice_tier = "flex"', "Use auto or standard_only"),
        (f'{ARM}model = "anthropic/m"\nthinking = 9\nmax_tokens = 9', "less than 'max_tokens'"),
    ],
)
def test_a_mistake_is_named_with_its_file_key_and_fix(load, text, said):
    with pytest.raises(BadInput, match=f"mon essai é.toml: .*{said}"):
        load(text)


@pytest.mark.parametrize(
    "line",
    [
        'api_key_env = "sk-made-up-{}"',
        'api_key_env = "gsk_{}"',
        'api_key_env = "{}"',
        'api_key = "{}"',
        "api_key_env = sk-{}",
        'headers_env = {{ authorization = "Bearer {}" }}',
        'base_url = "https://me:{}@127.0.0.1"',
    ],
)
def test_a_pasted_key_is_refused_and_not_echoed(load, line):
    secret = "aB3dE6gH9jK2mN5pQ8sT1vW4"
    with pytest.raises(BadInput) as caught:
        load(f'{ARM}model = "openai/m"\n{line.format(secret)}')
    assert secret[:8] not in str(caught.value)


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("anthropic", {"output_config": {"effort": "low"}, "speed": "fast", "max_tokens": 99}),
        (
            "openai-chat",
            {"reasoning_effort": "low", "service_tier": "fast", "max_completion_tokens": 99},
        ),
        (
            "openai-responses",
            {"reasoning": {"effort": "low"}, "service_tier": "fast", "max_output_tokens": 99},
        ),
    ],
)
def test_settings_are_put_in_each_dialects_words(load, api, body):
    keys = f'api = "{api}"\neffort = "low"\nspeed = "fast"\nmax_tokens = 99\ntemperature = 0'
    assert load(OWN + keys).arms[0].model.body == body | {"temperature": 0}


def test_a_tag_selects_tasks(load):
    tasks = load(CLEAN.replace("code/retry-backoff", "document/tag:smoke")).tasks
    assert [task.name for task in tasks] == ["document/backup-policy", "document/checkout-incident"]
