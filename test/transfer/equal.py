#!/usr/bin/env python3
"""equal.py SEED PREFIX FOLDER [down]: a copy of a random tree that changes equals plain rsync's.

PREFIX is how rsync names FOLDER. With `down` the source is there, and otherwise the two copies.
"""
import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import time

NAMES = [
    b"a", b"b", b"c d", b"-e", b"*", b"[x]", b"x", b"q?", b"back\\slash", b"\\#012", b"new\nline",
    b"\xff\xc3\xa9", b"$(touch ran)", b"`touch ran`", b"it's \"so\"", b"~", b"a:b", b" ",
    b"n" * 200, b".timed-partial", b".timed-partial.1", b".a.timed-part", b".a.timed-from",
]
FILE_MODES = [0o600, 0o644, 0o755, 0o444, 0o2750, 0o4711]
FOLDER_MODES = [0o700, 0o755, 0o1777, 0o2770]
OPTIONS = ["-HS", "--delete"]
HOLE = 3 << 20


def entries(top):
    for folder, folders, files in os.walk(top):
        yield from sorted(os.path.join(folder, name) for name in folders + files)


def kind(path):
    return stat.S_IFMT(os.lstat(path).st_mode)


def write(path, dice):
    with open(path, "wb") as file:
        file.write(dice.randbytes(dice.choice([0, 1, 100, 5000, 400000])))
        if dice.random() < 0.2:
            file.seek(HOLE, os.SEEK_CUR)
            file.write(b"end")
    os.chmod(path, dice.choice(FILE_MODES))


def remove(path):
    if kind(path) == stat.S_IFDIR:
        shutil.rmtree(path)
    else:
        os.unlink(path)


def add(top, dice):
    paths = sorted(entries(top))
    files = [path for path in paths if kind(path) == stat.S_IFREG]
    folders = [top] + [path for path in paths if kind(path) == stat.S_IFDIR]
    path, what = os.path.join(dice.choice(folders), dice.choice(NAMES)), dice.random()
    if os.path.lexists(path):
        return
    if what < 0.25:
        os.mkdir(path)
        os.chmod(path, dice.choice(FOLDER_MODES))
    elif what < 0.35:
        os.symlink(dice.choice(NAMES), path)
    elif what < 0.5 and files:
        os.link(dice.choice(files), path)
    else:
        write(path, dice)


def rewrite(path, dice):
    """Of equal size, and within the same second."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(dice.randbytes(min(before.st_size, 16)))
    second, part = divmod(before.st_mtime_ns, 10**9)
    os.utime(path, ns=(before.st_atime_ns, second * 10**9 + (part + 1000) % 10**9))


def change(top, dice):
    path, what = dice.choice(sorted(entries(top))), dice.random()
    if what < 0.15:
        remove(path)
    elif kind(path) == stat.S_IFDIR:
        os.chmod(path, dice.choice(FOLDER_MODES))
    elif kind(path) == stat.S_IFREG and what < 0.4:
        os.chmod(path, dice.choice(FILE_MODES))
    elif kind(path) == stat.S_IFREG:
        rewrite(path, dice)


def describe(top):
    described, firsts = {}, {}
    for path in sorted(entries(top)):
        about, name = os.lstat(path), os.path.relpath(path, top)
        described[name] = [oct(about.st_mode)]
        if stat.S_ISLNK(about.st_mode):
            described[name].append(os.readlink(path))
        elif stat.S_ISDIR(about.st_mode):
            described[name].append(about.st_mtime_ns // 10**9)
        else:
            with open(path, "rb") as file:
                described[name] += [about.st_mtime_ns, about.st_size, hash(file.read())]
            described[name] += [firsts.setdefault(about.st_ino, name), about.st_blocks * 512 < HOLE]
    return described


def rsyncs():
    return subprocess.run(["pgrep", "-xr", "RSDT", "rsync"], capture_output=True).stdout


def interrupt(command, dice, idle):
    copy = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    time.sleep(dice.random() * (1.6 if "down" in sys.argv else 0.4))
    copy.send_signal(dice.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGHUP]))
    copy.wait()
    deadline = time.monotonic() + 30
    while rsyncs() != idle:
        assert time.monotonic() < deadline, "an rsync has outlived its copy"
        time.sleep(0.02)


def main():
    seed, prefix, folder = sys.argv[1:4]
    dice, idle = random.Random(seed), rsyncs()
    near, far = ("", "."), (prefix, folder)
    source, dest = (far, near) if "down" in sys.argv else (near, far)
    names = {name: f"{name}.{seed}/" for name in ("source", "ours", "theirs")}
    top = os.fsencode(os.path.join(source[1], names["source"]))
    os.mkdir(top)
    for _ in range(3):
        for _ in range(30):
            add(top, dice)
        command = ["ompi-timed", "copy", "-q", *OPTIONS, source[0] + names["source"]]
        interrupt(command + [dest[0] + names["ours"]], dice, idle)
        subprocess.run(command + [dest[0] + names["ours"]], check=True)
        subprocess.run(["rsync", "-rlptI", *command[3:], dest[0] + names["theirs"]], check=True)
        ours, theirs = (
            describe(os.fsencode(os.path.join(dest[1], names[name]))) for name in ("ours", "theirs")
        )
        assert theirs.keys() == describe(top).keys()
        for name in ours.keys() | theirs.keys():
            assert ours.get(name) == theirs.get(name), (name, ours.get(name), theirs.get(name))
        for _ in range(15):
            change(top, dice)


main()
