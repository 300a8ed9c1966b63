#!/usr/bin/env python3
"""Builds the release archive and the wheel, for glibc 2.28 and later."""

from __future__ import annotations

import argparse
import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "release-build"
MACHINE = platform.machine()
OLDEST_GLIBC = (2, 28)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def old_sysroot() -> Path:
    """glibc 2.28's headers and libraries, from conda-forge."""
    if not (found := next(WORK.glob("sysroot/*/sysroot"), None)):
        installer = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
        if not installer:
            sys.exit("this machine's glibc is newer than 2.28: install micromamba, or give an older one with --sysroot")
        package = f"sysroot_linux-{MACHINE.removeprefix('x86_')}=2.28"
        output_of(installer, "create", "--yes", "--quiet", "--prefix", WORK / "sysroot", "--channel", "conda-forge", package)
    return found or next(WORK.glob("sysroot/*/sysroot"))


def build_command(sysroot: Path | None, headless: bool) -> Path:
    target, environment = f"{MACHINE}-unknown-linux-gnu", dict(os.environ)
    cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    flags = ["-Cstrip=symbols", f"--remap-path-prefix={cargo_home}=cargo", f"--remap-path-prefix={ROOT}=rtrace"]
    if sysroot:
        linker = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64", f"-L{sysroot}/lib64"]
        flags += [f"-Clink-arg={flag}" for flag in linker]
        environment[f"CFLAGS_{target.replace('-', '_')}"] = f"--sysroot={sysroot}"
    # With --target, these reach what is shipped and not the build scripts.
    environment["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(flags)
    cargo = ["cargo", "rustc", "--release", "--locked", "--package", "trace-cli", "--bin", "rtrace", "--target", target]
    cargo += ["--target-dir", str(WORK), *["--no-default-features"] * headless]
    # This machine's libgcc_s needs this machine's glibc, but each system brings its own.
    subprocess.run([*cargo, "--", "-Clink-arg=-Wl,--allow-shlib-undefined"], check=True, cwd=ROOT, env=environment)
    return WORK / target / "release" / "rtrace"


def glibc_needed(prefix: Path) -> tuple[int, ...]:
    listed = output_of("readelf", "--version-info", prefix / "bin/rtrace", *prefix.glob("lib/*.so"))
    return max([OLDEST_GLIBC, *map(numbers, re.findall(r"GLIBC_([0-9.]+)", listed))])


def lay_out(command: Path, prefix: Path) -> None:
    output_of(command, "package", prefix)
    (prefix / "bin").mkdir()
    shutil.copy(command, prefix / "bin/rtrace")
    docs = prefix / "share/doc/rtrace"
    for folder in ["docs", "assets"]:
        shutil.copytree(ROOT / folder, docs / folder)
    for name in ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"]:
        shutil.copy(ROOT / name, docs)
    for page in docs.rglob("*.md"):
        unlink_sources(page)


def unlink_sources(page: Path) -> None:
    """Turns links to files that only the repository has into their text."""

    def kept(link: re.Match[str]) -> str:
        return link[0] if (page.parent / link[2]).exists() else link[1]

    page.write_text(re.sub(r"\[([^][]*)\]\(([^):#]+)(#[^)]*)?\)", kept, page.read_text(encoding="utf-8")), encoding="utf-8")


def write_archive(prefix: Path, path: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry

    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(prefix, path.name.removesuffix(".tar.gz"), filter=anonymous)


def write_wheel(prefix: Path, version: str, tag: str, path: Path) -> None:
    about = f"rtrace-{version}.dist-info"
    sources = [*ROOT.glob("python/rtrace/*.py"), ROOT / "python/rtrace/py.typed", prefix / "lib/librtrace.so"]
    files = {f"rtrace/{source.name}": source.read_bytes() for source in sorted(sources)}
    # The command itself, and no Python around it: a job starts one for each rank.
    files[f"rtrace-{version}.data/scripts/rtrace"] = (prefix / "bin/rtrace").read_bytes()
    files[f"{about}/licenses/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{about}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: rtrace\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    metadata = [
        "Metadata-Version: 2.1",
        "Name: rtrace",
        f"Version: {version}",
        "Summary: A tracer and timeline viewer for parallel programs",
        "License: MIT",
        "Requires-Python: >=3.9",
        "Provides-Extra: pandas",
        'Requires-Dist: pandas; extra == "pandas"',
        'Requires-Dist: pyarrow; extra == "pandas"',
        "Description-Content-Type: text/markdown",
        "",
        (ROOT / "README.md").read_text(encoding="utf-8"),
    ]
    files[f"{about}/METADATA"] = "\n".join(metadata).encode()
    record = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for name, data in files.items()
    ]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder for both (default: dist)")
    parser.add_argument("--headless", action="store_true", help="leave the viewer out, and make no wheel")
    parser.add_argument("--sysroot", type=Path, help="a root folder with glibc 2.28, in place of conda-forge's")
    parser.add_argument("--command", type=Path, help="pack this rtrace, whatever glibc it needs, and build nothing")
    args = parser.parse_args()
    command, sysroot = args.command, args.sysroot and args.sysroot.resolve()
    if not command:
        is_newer = numbers(platform.libc_ver()[1]) > OLDEST_GLIBC
        command = build_command(sysroot or (old_sysroot() if is_newer else None), args.headless)
    version = output_of(command.resolve(), "--version").split()[1]
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        lay_out(command.resolve(), prefix)
        major, minor = glibc_needed(prefix)
        if (major, minor) > OLDEST_GLIBC and not args.command:
            sys.exit(f"the build needs glibc {major}.{minor}, so its sysroot is too new")
        args.output.mkdir(parents=True, exist_ok=True)
        archive = args.output / f"rtrace-{version}-{MACHINE}-linux{'-headless' * args.headless}.tar.gz"
        write_archive(prefix, archive)
        print(archive)
        if not args.headless:
            tag = f"py3-none-manylinux_{major}_{minor}_{MACHINE}"
            wheel = args.output / f"rtrace-{version}-{tag}.whl"
            write_wheel(prefix, version, tag, wheel)
            print(wheel)


if __name__ == "__main__":
    main()
