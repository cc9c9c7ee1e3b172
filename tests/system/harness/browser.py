"""Drives headless Chromium through its DevTools pipe."""

import base64
import json
import os
import select
import shutil

from .sandbox import TIMEOUT, Sandbox, read_log, wait_until

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # which root cannot have; it opens only the page under test
    "--no-zygote",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Between two looks at a condition, so that looking does not take the page's time.
PAUSE = "new Promise((resolve) => setTimeout(resolve, 30))"


class Browser(Sandbox):
    """One tab. `complaints` collects its exceptions, and what its security policy blocked."""

    def __init__(self):
        super().__init__()
        self.complaints = []
        self._session, self._id, self._received = None, 0, b""
        their_input, self._output = os.pipe()
        self._input, their_output = os.pipe()
        self._process = self.start(
            *("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", CHROMIUM, *FLAGS),
            f"--user-data-dir={self.path}/profile",
            "about:blank",
            env={"HOME": str(self.path)},
            stdin=their_input,
            stdout=their_output,
        )
        os.close(their_input)
        os.close(their_output)
        target = wait_until(self._tab, "a tab")
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)[
            "sessionId"
        ]
        self.call("Runtime.enable")
        self.call("Log.enable")

    def _tab(self):
        targets = self.call("Target.getTargets")["targetInfos"]
        return next((target["targetId"] for target in targets if target["type"] == "page"), None)

    def _send(self, method, params):
        self._id += 1
        message = {"id": self._id, "method": method, "params": params}
        if self._session and not method.startswith("Browser."):
            message["sessionId"] = self._session
        os.write(self._output, json.dumps(message).encode() + b"\0")

    def _receive(self):
        while b"\0" not in self._received:
            assert select.select([self._input], [], [], TIMEOUT)[0], "Chromium does not answer"
            more = os.read(self._input, 1 << 20)
            assert more, f"Chromium ended:\n{read_log(self._process)}"
            self._received += more
        message, self._received = self._received.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self._send(method, params)
        while (message := self._receive()).get("id") != self._id:
            event = message.get("params", {})
            if "exceptionDetails" in event or event.get("entry", {}).get("source") == "security":
                self.complaints.append(event)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait(self, expression):
        """Until it is true, and gives its value."""

        def check():
            assert not self.complaints, self.complaints
            return self.evaluate(f"{PAUSE}.then(() => {expression})")

        return wait_until(check, expression)

    def open(self, url, width=1366, height=768, scale=1, mobile=False):
        """Opens the view, and names its `display` and its `enface`."""
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=scale,
            mobile=mobile,
        )
        self.leave()
        self.call("Page.navigate", url=url)
        wait_until(lambda: self.evaluate("document.readyState") == "complete", "the page to load")
        self.evaluate("import('./main.js').then((page) => { Object.assign(window, page); })")

    def leave(self):
        self.call("Page.navigate", url="about:blank")

    def text(self, id):
        return self.evaluate(f"document.getElementById('{id}').textContent")

    def wait_for_text(self, id, text):
        self.wait(f"document.getElementById('{id}').textContent.includes({json.dumps(text)})")

    def place(self, id, x=0.5, y=0.5):
        """The point at those shares of an element's width and height, scrolled into sight."""
        return self.evaluate(f"""{{
            const element = document.getElementById('{id}');
            element.scrollIntoView({{block: 'nearest'}});
            const box = element.getBoundingClientRect();
            [box.left + {x} * box.width, box.top + {y} * box.height];
        }}""")

    def _mouse(self, type, place, **more):
        self.call("Input.dispatchMouseEvent", type=type, x=place[0], y=place[1], **more)

    def point(self, place):
        self._mouse("mouseMoved", place)

    def drag(self, start, end):
        self._mouse("mousePressed", start, button="left", clickCount=1)
        self._mouse("mouseMoved", end, button="left")
        self._mouse("mouseReleased", end, button="left", clickCount=1)

    def click(self, id, x=0.5):
        self.drag(*[self.place(id, x)] * 2)

    def type(self, id, text):
        """Replaces a field's text, and leaves the field."""
        self.evaluate(f"{{ const field = document.getElementById('{id}'); field.select(); }}")
        self.call("Input.insertText", text=text)
        self.evaluate("document.activeElement.blur()")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        try:
            self._send("Browser.close", {})
            self._process.wait(TIMEOUT)
        finally:
            os.close(self._input)
            os.close(self._output)
            super().close()
