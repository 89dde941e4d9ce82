"""This module lays out and writes the desktop archive for each platform."""

import io
import plistlib
import struct
import tarfile
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from launcher.desktop.menu import desktop_entry

LAUNCHER = Path(__file__).resolve().parent
SHELLS = LAUNCHER / "shells"
SUFFIXES = {"windows-x86_64": ".zip", "macos-arm64": ".zip", "linux-x86_64": ".tar.gz"}
EXECUTABLES = {"uv", "tonewright", "Tonewright", "Tonewright.command", "Tonewright.desktop"}
RUN_SIBLING_SCRIPT = 'exec "$(dirname "$1")/tonewright"'
Contents = Mapping[str, bytes]  # each file's content, by its path in the archive


def write_archive(platform: str, wheel: Path, lock: Path, uv: Contents, folder: Path) -> Path:
    """Write one platform's archive into `folder`, and return its path."""
    version = wheel.name.split("-")[1]
    icon = (LAUNCHER / "icon.png").read_bytes()
    files = {
        wheel.name: wheel.read_bytes(),
        "requirements.txt": lock.read_bytes(),
        "launcher.pyz": _build_launcher(wheel.name),
        **uv,
    }
    layout = {"windows-x86_64": _windows_layout, "macos-arm64": _macos_layout, "linux-x86_64": _linux_layout}[platform]
    contents = _inside("Tonewright", {**layout(files, icon, version), "README.txt": _read_shell_file("README.txt")})
    archive = folder / f"Tonewright-{version}-{platform}{SUFFIXES[platform]}"
    archive.write_bytes(_pack_zip(contents) if archive.suffix == ".zip" else _pack_tar(contents))
    return archive


def uv_files(wheel: Path) -> Contents:
    """Return the uv program and its licence notices, taken from uv's own wheel."""
    wanted = {}
    with zipfile.ZipFile(wheel) as package:
        for path in map(PurePosixPath, package.namelist()):
            if path.parent.name == "scripts" and path.stem == "uv":
                wanted[path.name] = package.read(str(path))
            elif path.parent.name in ("licenses", "sboms"):
                wanted[f"uv-licences/{path.name}"] = package.read(str(path))
    return wanted


def _windows_layout(files: Contents, icon: bytes, _version: str) -> Contents:
    ico = struct.pack("<3H4B2H2I", 0, 1, 1, 0, 0, 0, 0, 1, 32, len(icon), 22) + icon  # one PNG of 256 pixels
    # cmd.exe misses labels in a script with bare line feeds.
    script = b"\r\n".join([*_read_shell_file("start.bat").splitlines(), b""])
    return {"Tonewright.bat": script, **_inside("files", {**files, "icon.ico": ico})}


def _macos_layout(files: Contents, icon: bytes, version: str) -> Contents:
    icns = struct.pack(">4sI4sI", b"icns", len(icon) + 16, b"ic08", len(icon) + 8) + icon
    info = {
        "CFBundleExecutable": "Tonewright",
        "CFBundleIconFile": "icon.icns",
        "CFBundleIdentifier": "local.tonewright.launcher",
        "CFBundleName": "Tonewright",
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": version,
        "CFBundleVersion": version,
        "LSArchitecturePriority": ["arm64"],  # without this, macOS asks for Rosetta to run the script
        "LSMinimumSystemVersion": "14.0",
    }
    resources = {"icon.icns": icns, "Tonewright.command": _read_shell_file("start.sh"), **_inside("files", files)}
    bundle = {"Info.plist": plistlib.dumps(info), "MacOS/Tonewright": _read_shell_file("app.sh")}
    return _inside("Tonewright.app/Contents", {**bundle, **_inside("Resources", resources)})


def _linux_layout(files: Contents, icon: bytes, _version: str) -> Contents:
    # A desktop entry cannot use a relative icon path. The entry that the first start adds to the menu has our icon.
    entry = desktop_entry(["sh", "-c", RUN_SIBLING_SCRIPT, "sh"], "audio-x-generic", pass_own_path=True)
    top = {"tonewright": _read_shell_file("start.sh"), "Tonewright.desktop": entry.encode()}
    return {**top, **_inside("files", {**files, "icon.png": icon})}


def _build_launcher(wheel: str) -> bytes:
    """Build `launcher.pyz`. It names its wheel, since unpacking an archive over an earlier one leaves two wheels."""
    shared = [LAUNCHER / f"{name}.py" for name in ("__init__", "commands", "torch_builds")]
    modules = [*shared, *sorted(LAUNCHER.glob("desktop/*.py"))]
    code = {module.relative_to(LAUNCHER.parent).as_posix(): module.read_bytes() for module in modules}
    main = f"from launcher.desktop.start import main\n\nmain({wheel!r})\n"
    return _pack_zip({**code, "__main__.py": main.encode()})


def _read_shell_file(name: str) -> bytes:
    return (SHELLS / name).read_bytes()


def _inside(folder: str, contents: Contents) -> Contents:
    return {f"{folder}/{path}": content for path, content in contents.items()}


def _mode(path: str) -> int:
    return 0o755 if PurePosixPath(path).name in EXECUTABLES else 0o644


def _pack_zip(contents: Contents) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in contents.items():
            entry = zipfile.ZipInfo(path, time.localtime()[:6])
            entry.create_system = 3  # Unix, so that the file modes count wherever the archive is built
            entry.external_attr = (0o100000 | _mode(path)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _pack_tar(contents: Contents) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for path, content in contents.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            entry.mode = _mode(path)
            entry.mtime = int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
