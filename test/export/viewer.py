#!/usr/bin/env python3
"""Loads a JSON trace into Chromium's trace viewer, and prints as JSON what that made of it.

    viewer.py FILE

The viewer is the Performance panel of DevTools: Debian's Chromium has no chrome://tracing.
"""
import json
import os
import subprocess
import sys
import tempfile
import time

PANEL = "devtools://devtools/bundled/devtools_app.html?panel=timeline"
LOAD = """(async () => {
    const panel = (await import('./panels/timeline/timeline.js')).TimelinePanel.TimelinePanel
        .instance();
    await panel.loadFromFile(new File([%s], 'trace.json'));
    while (!panel.hasActiveTrace()) {
        await new Promise(resolve => setTimeout(resolve, 50));
    }
    const data = panel.model.parsedTrace().data;
    return {
        tracks: [...data.Renderer.processes].flatMap(([pid, process]) =>
            [...process.threads.values()].map(thread =>
                data.Meta.processNames.get(pid).args.name + ': ' + thread.name)),
        flows: data.Flows.flows.map(([send, receive]) => ({
            from: send.args.message,
            to: receive.args.message,
            comm: receive.args.comm,
            ns: Math.round((receive.ts - send.ts) * 1000),
        })),
    };
})()"""


class Browser:
    """Chromium takes DevTools commands on descriptor 3 and answers on 4, each ending in a NUL."""

    def __init__(self, profile):
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", "--headless",
             "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             "--window-size=1400,900", "--remote-debugging-pipe", "--user-data-dir=" + profile,
             *(["--no-sandbox"] if os.geteuid() == 0 else [])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.session = {}
        self.unread = b""

    def ask(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                self.unread += self.process.stdout.read1() or sys.exit("Chromium ended.")
            text, self.unread = self.unread.split(b"\0", 1)
            answer = json.loads(text)
            if "id" in answer:
                return answer["result"] if "result" in answer else sys.exit(answer)

    def evaluate(self, expression):
        answer = self.ask("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        return sys.exit(answer) if "exceptionDetails" in answer else answer["result"].get("value")


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, open(sys.argv[1]) as file:
    browser = Browser(profile)
    with browser.process:
        page = browser.ask("Target.createTarget", url=PANEL)
        browser.session = browser.ask("Target.attachToTarget", flatten=True, **page)
        while not browser.evaluate("!!document.querySelector('.panel.timeline')"):
            time.sleep(0.1)
        print(json.dumps(browser.evaluate(LOAD % json.dumps(file.read()))))
        browser.session = {}
        browser.ask("Browser.close")
