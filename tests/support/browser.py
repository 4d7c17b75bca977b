"""Drives headless Chromium and Firefox with real mouse and key events, on local files."""

import base64
import json
import os
import select
import socket
import struct
import subprocess
import time

from support.tools import SEARCH_PATH, need

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage
    --remote-debugging-pipe"""
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.region.network.url": "",
    "browser.newtabpage.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
}
# WebDriver's characters for keys that have none.
KEY_CODES = {"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c"} | {
    f"Arrow{way}": chr(0xE012 + i) for i, way in enumerate(["Left", "Up", "Right", "Down"])
}
PATIENCE_SECONDS = 120


class Browser:
    """One tab. `errors` collects the exceptions and the refused loads of its page."""

    def __init__(self):
        self.last_id = 0
        self.session = {}
        self.errors = []

    def send(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params} | self.session
        self.write(json.dumps(message).encode())

    def call(self, method, **params):
        self.send(method, **params)
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "result" in message, message
        return message["result"]

    def settle(self):
        """Waits until the page has handled its input and painted."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path, fragment=""):
        """A query that is new has it loaded afresh."""
        self.navigate(f"{path.as_uri()}?{self.last_id}{fragment}")
        self.settle()

    def back(self):
        self.evaluate(
            "new Promise(done => { addEventListener('popstate', () => done()); history.back() })"
        )

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def bounds(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")

    def hover(self, x, y):
        """Firefox tells of no move to where the pointer is, so it comes from beside that."""
        self.use_mouse([("move", x + 1, y), ("move", x, y)])

    def click(self, x, y, button=0):
        self.use_mouse([(step, x, y) for step in ("move", "down", "up")], button)

    def drag(self, start, end):
        self.use_mouse([("move", *start), ("down", *start), ("move", *end), ("up", *end)])

    def click_on(self, selector):
        bounds = self.bounds(selector)
        self.click(bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2)

    def paste(self, text):
        """In place of what is selected in the focused box."""
        self.evaluate(
            f"""document.activeElement.setRangeText({json.dumps(text)});
            document.activeElement.dispatchEvent(new Event("input"))"""
        )


class Chromium(Browser):
    """Over the DevTools pipe."""

    def __init__(self, folder):
        super().__init__()
        flags = CHROMIUM_FLAGS.split() + [f"--user-data-dir={folder}/chromium"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # Chromium wants the pipe on descriptors 3 and 4.
        redirect = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(
            ["sh", "-c", redirect, "sh", need("chromium"), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={"PATH": SEARCH_PATH, "HOME": str(folder), "PERF_CONFIG_NOSYSTEM": "1"},
        )
        self.unread = b""
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.communicate(timeout=PATIENCE_SECONDS)

    def write(self, message):
        self.process.stdin.write(message + b"\0")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events.append(message.get("method"))
        if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.errors.append(message["params"])
        return message

    def evaluate(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width, height, ratio=1):
        size = {"width": width, "height": height, "deviceScaleFactor": ratio}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)
        self.settle()

    def navigate(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def use_mouse(self, steps, button=0):
        kinds = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}
        held = {}
        for step, x, y in steps:
            if step == "down":
                held = {"button": ["left", "middle", "right"][button], "clickCount": 1}
            self.call("Input.dispatchMouseEvent", type=kinds[step], x=x, y=y, **held)

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            code = {"windowsVirtualKeyCode": {"Tab": 9, "Enter": 13, "Escape": 27}.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, **code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, **code)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Browser):
    """Over WebDriver BiDi, on a WebSocket that it opens on the loopback address."""

    def __init__(self, folder):
        super().__init__()
        profile = folder / "firefox"
        profile.mkdir()
        (profile / "user.js").write_text(
            "".join(
                f'user_pref("{name}", {json.dumps(value)});\n'
                for name, value in FIREFOX_PREFERENCES.items()
            )
        )
        flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        self.process = subprocess.Popen(
            [need("firefox-esr"), *flags, "about:blank"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": SEARCH_PATH, "HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
        )
        try:
            self.connect(self.wait_for_port(profile / "WebDriverBiDiServer.json"))
            self.call("session.new", capabilities={})
            self.call("session.subscribe", events=["log.entryAdded"])
            self.tab = self.call("browsingContext.create", type="tab")
        except BaseException:
            self.process.kill()
            raise

    def wait_for_port(self, announcement):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return json.loads(announcement.read_text())["ws_port"]
            except (FileNotFoundError, ValueError):
                assert self.process.poll() is None and time.monotonic() < deadline, "no Firefox"
                time.sleep(0.05)

    def connect(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(
            f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        assert b" 101 " in self.stream.readline()
        while self.stream.readline().strip():
            pass

    def close(self):
        self.send("browser.close")
        self.process.wait(timeout=PATIENCE_SECONDS)
        self.stream.close()
        self.socket.close()

    def write(self, message):
        """One frame of text. Firefox takes a mask of zeros for none, and hangs up."""
        size = len(message)
        length = struct.pack(">B", 0x80 | size) if size < 126 else struct.pack(">BH", 0xFE, size)
        self.socket.sendall(b"\x81" + length + b"\1" * 4 + bytes(byte ^ 1 for byte in message))

    def receive(self):
        text, head = b"", b"\0"
        while not head[0] & 0x80:
            head = self.stream.read(2)
            assert head, "Firefox has exited"
            extra = self.stream.read({126: 2, 127: 8}.get(head[1], 0))
            text += self.stream.read(int.from_bytes(extra, "big") or head[1])
        message = json.loads(text)
        if message.get("method") == "log.entryAdded":
            self.errors.append(message["params"])
        return message

    def evaluate(self, code):
        reply = self.call("script.evaluate", expression=code, target=self.tab, awaitPromise=True)
        assert reply["type"] == "success", reply
        return plain_value(reply["result"])

    def resize(self, width, height, ratio=1):
        size = {"viewport": {"width": width, "height": height}, "devicePixelRatio": ratio}
        self.call("browsingContext.setViewport", **size, **self.tab)
        self.settle()

    def navigate(self, url):
        self.call("browsingContext.navigate", url=url, wait="complete", **self.tab)

    def perform(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.call("input.performActions", actions=[source], **self.tab)

    def use_mouse(self, steps, button=0):
        self.perform(
            "pointer",
            [
                {"type": f"pointer{step.title()}", "x": round(x), "y": round(y), "button": button}
                for step, x, y in steps
            ],
        )

    def press(self, *keys):
        values = [KEY_CODES.get(key, key) for key in keys]
        self.perform(
            "key", [{"type": way, "value": key} for key in values for way in ("keyDown", "keyUp")]
        )

    def screenshot(self):
        return base64.b64decode(self.call("browsingContext.captureScreenshot", **self.tab)["data"])


def plain_value(remote):
    """BiDi gives each value with its type."""
    if remote["type"] == "array":
        return [plain_value(item) for item in remote["value"]]
    if remote["type"] == "object":
        return {name: plain_value(item) for name, item in remote["value"]}
    return remote.get("value")
