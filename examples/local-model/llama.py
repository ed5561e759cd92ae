"""llama.cpp and a model's files: installed, converted and served from .cache/local-model/."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent.parent / ".cache" / "local-model"
LLAMA = CACHE / "llama.cpp"
START_SECONDS = 300


def run(*command: object, **variables: object) -> None:
    """Runs a command with more environment variables. Its output is shown only if it fails."""
    words = list(map(str, command))
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        words,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        output = done.stdout.decode(errors="replace")[-3000:]
        sys.exit(f"{output}\nThis failed with status {done.returncode}: {' '.join(words)}")


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """Empties the folder, and marks it once the block ends, so an interrupted install is redone."""
    shutil.rmtree(folder, ignore_errors=True)
    yield
    (folder / ".whole").touch()


def is_made(folder: Path) -> bool:
    return (folder / ".whole").exists()


def _conda() -> str:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit(
            "llama.cpp comes from conda-forge, and none of micromamba, mamba and conda is on the "
            "PATH. Install one, as with `brew install micromamba` or from "
            "https://mamba.readthedocs.io, and run this again."
        )
    return conda


def _install(conda: str) -> None:
    print("Installing llama.cpp from conda-forge (once)", file=sys.stderr)
    # On Linux the solver would otherwise take a build for CUDA, of some gigabytes.
    package = "llama.cpp=*=cpu*" if sys.platform == "linux" else "llama.cpp"
    with made(LLAMA):
        run(
            *(conda, "create", "--yes", "--prefix", LLAMA),
            *("--override-channels", "--channel", "conda-forge", package),
            CONDA_PKGS_DIRS=CACHE / "packages",
            CONDA_REGISTER_ENVS="false",
        )


def prepared(model: str, precisions: Sequence[str]) -> dict[str, Path]:
    """The model's file for each precision. Only what is missing is fetched."""
    models = CACHE / "models"
    files = {precision: models / f"{model}-{precision}.gguf" for precision in precisions}
    missing = {precision: file for precision, file in files.items() if not file.exists()}
    whole, part = models / f"{model}-F16.part", models / f"{model}.part"
    models.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        installing = None if is_made(LLAMA) else pool.submit(_install, _conda())
        if missing:
            print(f"Downloading, converting and quantising {model} (once)", file=sys.stderr)
            source = (f"HuggingFaceTB/{model}", CACHE / "hub")
            run(_converter(), HERE / "convert.py", *source, whole, HF_XET_CACHE=CACHE / "xet")
        if installing:
            installing.result()
    for precision, file in missing.items():
        run(LLAMA / "bin" / "llama-quantize", whole, part, precision)
        part.replace(file)
    whole.unlink(missing_ok=True)
    return files


def _converter() -> Path:
    folder = CACHE / "converter"
    python = folder / "bin" / "python"
    if not is_made(folder):
        with made(folder):
            run(sys.executable, "-m", "venv", folder)
            run(python, "-m", "pip", "install", "--no-compile", "-r", HERE / "requirements.txt")
    return python


@contextmanager
def served(file: Path, threads: int) -> Iterator[str]:
    """The address of a server for `file`, which is stopped whatever happens."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        *(LLAMA / "bin" / "llama-server", "--model", file, "--host", "127.0.0.1", "--port", port),
        *("--jinja", "--chat-template-file", HERE / "tools.jinja", "--metrics", "--offline"),
        *("--ctx-size", 2048, "--parallel", 1, "--threads", threads, "--poll", 0),
        *("--alias", file.stem.rpartition("-")[0], "--batch-size", 512),
        # conda-forge's build uses no AVX, and without it half precision is very slow.
        *("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"),
    ]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LLAMA_")}
    environment |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    log = CACHE / f"{file.stem}.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            list(map(str, command)),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama.cpp did not start. See {log}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()  # it has nothing to save, and SIGTERM would wait for its batch to end
        server.wait()


def _is_ready(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        with suppress(OSError, HTTPException):
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False
    finally:
        connection.close()
