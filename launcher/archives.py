"""What each platform's archive holds, and writing it."""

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
PROGRAMS = {"uv", "tonewright", "Tonewright", "Tonewright.command", "Tonewright.desktop"}
BESIDE_THE_ENTRY = 'exec "$(dirname "$1")/tonewright"'
Contents = Mapping[str, bytes]  # by path


def write_archive(platform: str, wheel: Path, lock: Path, uv: Contents, folder: Path) -> Path:
    version, icon = wheel.name.split("-")[1], (LAUNCHER / "icon.png").read_bytes()
    files = {
        wheel.name: wheel.read_bytes(),
        "requirements.txt": lock.read_bytes(),
        "launcher.pyz": _launcher(wheel.name),
        **uv,
    }
    layout = {"windows-x86_64": _windows, "macos-arm64": _macos, "linux-x86_64": _linux}[platform]
    contents = _inside("Tonewright", {**layout(files, icon, version), "README.txt": _shell("README.txt")})
    archive = folder / f"Tonewright-{version}-{platform}{SUFFIXES[platform]}"
    archive.write_bytes(_zipped(contents) if archive.suffix == ".zip" else _tarred(contents))
    return archive


def uv_files(wheel: Path) -> Contents:
    """The program and its notices, from its makers' wheel."""
    wanted = {}
    with zipfile.ZipFile(wheel) as package:
        for path in map(PurePosixPath, package.namelist()):
            if path.parent.name == "scripts" and path.stem == "uv":
                wanted[path.name] = package.read(str(path))
            elif path.parent.name in ("licenses", "sboms"):
                wanted[f"uv-licences/{path.name}"] = package.read(str(path))
    return wanted


def _windows(files: Contents, icon: bytes, _version: str) -> Contents:
    ico = struct.pack("<3H4B2H2I", 0, 1, 1, 0, 0, 0, 0, 1, 32, len(icon), 22) + icon  # one PNG of 256 pixels
    script = b"\r\n".join([*_shell("start.bat").splitlines(), b""])  # cmd misses labels in a file with bare line feeds
    return {"Tonewright.bat": script, **_inside("files", {**files, "icon.ico": ico})}


def _macos(files: Contents, icon: bytes, version: str) -> Contents:
    icns = struct.pack(">4sI4sI", b"icns", len(icon) + 16, b"ic08", len(icon) + 8) + icon
    info = {
        "CFBundleExecutable": "Tonewright",
        "CFBundleIconFile": "icon.icns",
        "CFBundleIdentifier": "local.tonewright.launcher",
        "CFBundleName": "Tonewright",
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": version,
        "CFBundleVersion": version,
        "LSArchitecturePriority": ["arm64"],  # or a script is taken for an Intel program, and Rosetta is asked for
        "LSMinimumSystemVersion": "14.0",
    }
    resources = {"icon.icns": icns, "Tonewright.command": _shell("start.sh"), **_inside("files", files)}
    bundle = {"Info.plist": plistlib.dumps(info), "MacOS/Tonewright": _shell("app.sh")}
    return _inside("Tonewright.app/Contents", {**bundle, **_inside("Resources", resources)})


def _linux(files: Contents, icon: bytes, _version: str) -> Contents:
    # An entry cannot name an icon by a relative path; the one that the first start puts in the menu has ours.
    entry = desktop_entry(["sh", "-c", BESIDE_THE_ENTRY, "sh"], "audio-x-generic", located=True)
    top = {"tonewright": _shell("start.sh"), "Tonewright.desktop": entry.encode()}
    return {**top, **_inside("files", {**files, "icon.png": icon})}


def _launcher(wheel: str) -> bytes:
    """It names its wheel, since an archive that is unpacked over an earlier one leaves two."""
    shared = [LAUNCHER / f"{name}.py" for name in ("__init__", "commands", "torch_builds")]
    modules = [*shared, *sorted(LAUNCHER.glob("desktop/*.py"))]
    code = {module.relative_to(LAUNCHER.parent).as_posix(): module.read_bytes() for module in modules}
    main = f"from launcher.desktop.start import main\n\nmain({wheel!r})\n"
    return _zipped({**code, "__main__.py": main.encode()})


def _shell(name: str) -> bytes:
    return (SHELLS / name).read_bytes()


def _inside(folder: str, contents: Contents) -> Contents:
    return {f"{folder}/{path}": content for path, content in contents.items()}


def _mode(path: str) -> int:
    return 0o755 if PurePosixPath(path).name in PROGRAMS else 0o644


def _zipped(contents: Contents) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in contents.items():
            entry = zipfile.ZipInfo(path, time.localtime()[:6])
            entry.create_system, entry.external_attr = 3, (0o100000 | _mode(path)) << 16  # Unix, wherever it is built
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _tarred(contents: Contents) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=6) as archive:
        for path, content in contents.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode, entry.mtime = len(content), _mode(path), int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
