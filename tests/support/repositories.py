"""Real git repositories."""

import os
import subprocess

_SETTINGS = ("user.name=Tests", "user.email=tests@example.com", "protocol.file.allow=always")


def git(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", "-C", folder, *settings, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def commit(folder, files=()):
    """Write files and commit all that is there, on `main` of a new repository if there is none. Returns the commit."""
    write_files(folder, dict(files))
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=A change")
    return git(folder, "rev-parse", "HEAD")
