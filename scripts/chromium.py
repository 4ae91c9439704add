"""Drives headless Chromium over the DevTools protocol, through pipes, so that no port is open."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

FLAGS = """--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync --hide-scrollbars"""
PACKAGES = ["chromium", "fonts-noto-cjk"]
IS_ROOT = os.geteuid() == 0


class Tab:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")

    def call(self, method: str, **params: object) -> dict[str, Any]:
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.requests.write(json.dumps(message).encode() + b"\0")
        self.requests.flush()
        while "id" not in (reply := self.receive()):
            self.events.append(reply)
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return dict(reply["result"])

    def receive(self) -> dict[str, Any]:
        message = bytearray()
        while (byte := self.replies.read(1)) != b"\0":
            if not byte:
                raise RuntimeError("Chromium has ended")
            message += byte
        return dict(json.loads(message))

    def open(self, page: Path, width: int, scheme: str) -> None:
        size = {"width": width, "height": 600, "deviceScaleFactor": 1}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.events.clear()
        loader = self.call("Page.navigate", url=page.as_uri())["loaderId"]
        while not self.has_loaded(loader):
            self.events.append(self.receive())

    def has_loaded(self, loader: str) -> bool:
        """Whether a load event has followed the start of that navigation."""
        started = False
        for event in self.events:
            started |= event["params"].get("frame", {}).get("loaderId") == loader
            if started and event["method"] == "Page.loadEventFired":
                return True
        return False

    def requested(self) -> list[str]:
        sent = (event for event in self.events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]

    def evaluate(self, script: str) -> object:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']}")
        return reply["result"].get("value")

    def screenshot(self) -> bytes:
        whole = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        shot = self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


def executable() -> str:
    """$CHROMIUM, or the one on the PATH. As root, as in CI, Debian's is installed if need be."""
    name = os.environ.get("CHROMIUM", "chromium")
    if not shutil.which(name) and IS_ROOT and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        install = ["apt-get", "install", "-qq", "--no-install-recommends", *PACKAGES]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    if found := shutil.which(name):
        return found
    raise SystemExit(f"install {' and '.join(PACKAGES)}, or name a browser in $CHROMIUM")


@contextmanager
def tab() -> Iterator[Tab]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * IS_ROOT]
        # Chromium reads descriptor 3 and writes 4. The time limit turns a hang into a failure.
        wired = ["sh", "-c", 'exec timeout 300 "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        pipe = subprocess.PIPE
        with subprocess.Popen([*wired, executable(), *flags], stdin=pipe, stdout=pipe) as browser:
            assert browser.stdin and browser.stdout
            try:
                yield Tab(browser.stdin, browser.stdout)
            finally:
                browser.terminate()
