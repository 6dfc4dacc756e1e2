"""Compiles and loads the part of perfgate that works with the installed torch.

LibTorch keeps no binary interface from one build to the next. So the package holds the adapter's
sources, and each torch gets its own, named for the very files that it was compiled against.
"""

import ctypes
import fcntl
import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SOURCES = PACKAGE / "sources"
COMMAND = f"{shlex.quote(sys.executable)} -m perfgate.adapter"
OLDEST_TORCH = (2, 10)


class AdapterError(Exception):
    """Says what to run."""


@dataclass(frozen=True)
class Torch:
    folder: Path
    version: str
    cuda: str  # Its major version, or nothing.

    @classmethod
    def find(cls) -> "Torch | None":
        """The one that an import gives, without the second that importing it takes."""
        spec = importlib.util.find_spec("torch")
        if spec is None or spec.origin is None:
            return None
        folder = Path(spec.origin).resolve().parent
        text = (folder / "version.py").read_text()
        fields = dict(re.findall(r"^(\w+)[^=\n]*= ['\"](.*)['\"]$", text, re.MULTILINE))
        return cls(folder, fields["__version__"], fields.get("cuda", "").partition(".")[0])

    def include_folders(self) -> list[Path]:
        """conda's torch links to a LibTorch outside its folder, which has most of the headers."""
        headers = (self.folder / "lib/libtorch_cpu.so").resolve().parents[1] / "include"
        return [headers, headers / "torch/csrc/api/include", self.folder / "include"]

    def adapter_name(self, with_gpu: bool) -> str:
        digest = hashlib.sha256((self.folder / "version.py").read_bytes())
        for library in sorted(self.folder.glob("lib/libtorch*.so")):
            digest.update(f"{library.name} {library.stat().st_size}".encode())
        for worker in PACKAGE.glob("_perfgate_worker*.so"):
            digest.update(worker.read_bytes())
        for source in sorted(SOURCES.glob("libtorch/**/*.*")):
            digest.update(source.read_bytes())
        return f"torch-{self.version}-{'gpu' if with_gpu else 'cpu'}-{digest.hexdigest()[:16]}.so"

    def find_adapter(self, with_gpu: bool) -> Path | None:
        name = self.adapter_name(with_gpu)
        return next((place / name for place in adapter_folders() if (place / name).exists()), None)

    def find_nvcc(self) -> str | None:
        """One of this torch's major version."""
        homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
        named = [f"{home}/bin/nvcc" for home in homes if home]
        for name in [*named, "nvcc", "/usr/local/cuda/bin/nvcc"] if self.cuda else []:
            if nvcc := shutil.which(name):
                about = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
                if f"release {self.cuda}." in about:
                    return nvcc
        return None


def adapter_folders() -> list[Path]:
    """With the package, so that an image can be built with it; or else in the user's cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [PACKAGE / "adapters", Path(cache, "perfgate", "adapters")]


def _run(command: list[str | Path]) -> None:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    except FileNotFoundError:
        raise AdapterError(
            f"the adapter for torch needs a C++20 compiler, and there is no {command[0]}. "
            f"Install g++ 11 or later, or set CXX, and run: {COMMAND}"
        ) from None
    if done.returncode != 0:
        raise AdapterError(
            f"{done.stdout[-3000:]}\n{command[0]} cannot compile the adapter for this torch. "
            f"Install a later perfgate, or set CXX to g++ 11 or later, and run: {COMMAND}"
        )


def _compile(torch: Torch, nvcc: str | None, scratch: Path) -> Path:
    compiler = os.environ.get("CXX") or "c++"
    flags: list[str | Path] = ["-std=c++20", "-O2", "-DNDEBUG", "-DFMT_HEADER_ONLY", f"-I{SOURCES}"]
    flags += [word for folder in torch.include_folders() for word in ("-isystem", folder)]
    flags += [f'-DPERFGATE_CUDA_VERSION="{torch.cuda}"'] if torch.cuda else []
    sources = sorted(SOURCES.glob("libtorch/*.cpp"))
    libraries = ["-ltorch_cpu", "-lc10"]
    driver: list[str | Path] = [compiler, "-fPIC"]
    if nvcc:
        driver = [nvcc, "-ccbin", compiler, "-Xcompiler=-fPIC", "-Wno-deprecated-gpu-targets"]
        flags.append("-DPERFGATE_CUDA_DEVICE")
        sources += sorted(SOURCES.glob("libtorch/cuda/*.cpp"))
        libraries += ["-ltorch_cuda", "-lc10_cuda", "-cudart=shared"]

    # Reading LibTorch's headers is most of what a source costs, so two units hold them all.
    jobs: list[list[str | Path]] = []
    for half in (0, 1):
        unit = scratch / f"half_{half}.cpp"
        names = [source.relative_to(SOURCES) for source in sources[half::2]]
        unit.write_text("".join(f'#include "{name}"\n' for name in names))
        jobs.append([*flags, unit])
    if nvcc:
        jobs.append(["-O2", "-arch=all-major", SOURCES / "libtorch/cuda/kernels.cu"])
    objects = [scratch / f"{index}.o" for index in range(len(jobs))]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job, to: _run([*driver, "-c", *job, "-o", to]), jobs, objects))
    built = scratch / "adapter.so"
    _run([*driver, "-shared", *objects, f"-L{torch.folder / 'lib'}", *libraries, "-o", built])
    return built


def build(torch: Torch) -> None:
    """Does nothing if the best that this machine can build is there."""
    if tuple(map(int, re.findall(r"\d+", torch.version)[:2])) < OLDEST_TORCH:
        raise AdapterError(
            f"torch {torch.version} is too old for its adapter. "
            f"Run: {shlex.quote(sys.executable)} -m pip install 'torch>=2.10'"
        )
    if torch.find_adapter(with_gpu=True):
        return
    nvcc = torch.find_nvcc()
    if torch.find_adapter(with_gpu=bool(nvcc)):
        return
    folder = adapter_folders()[0 if os.access(PACKAGE, os.W_OK) else 1]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not torch.find_adapter(with_gpu=bool(nvcc)):
            print(
                f"Compiling perfgate's adapter for torch {torch.version}. It takes a minute, once",
                file=sys.stderr,
            )
            _compile(torch, nvcc, Path(scratch)).replace(folder / torch.adapter_name(bool(nvcc)))


def load() -> None:
    """In a worker: imports torch, if there is one, and loads its adapter."""
    found = Torch.find()
    if found is None:
        return
    with_gpu = found.find_adapter(with_gpu=True)
    library = with_gpu or found.find_adapter(with_gpu=False)
    if library is None:
        raise AdapterError(
            f"there is no adapter for torch {found.version} in {found.folder}. "
            f"Where that is the torch which Python imports, run: {COMMAND}"
        )
    import torch

    if not with_gpu and os.environ.get("PERFGATE_DEVICE") != "cpu" and torch.cuda.device_count():
        raise AdapterError(
            f"to measure on a GPU, the adapter needs nvcc {found.cuda}. "
            f"Put that on the PATH and run: {COMMAND}. Or give --device cpu"
        )
    try:
        ctypes.CDLL(str(library), os.RTLD_NOW | os.RTLD_GLOBAL)
    except OSError as error:
        raise AdapterError(
            f"the adapter does not match torch {found.version}: {error}. "
            f"Run: rm {shlex.quote(str(library))} && {COMMAND}"
        ) from None
    torch.manual_seed(0)


def main() -> None:
    try:
        if torch := Torch.find():
            build(torch)
    except (AdapterError, OSError) as error:
        sys.exit(f"perfgate: {error}")


if __name__ == "__main__":
    main()
