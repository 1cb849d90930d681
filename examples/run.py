"""Drives `loomtools run` from Python: python3 run.py WORKSPACE"""
import json
import subprocess
import sys
from typing import Any


class Tools:
    def __init__(self, workspace: str) -> None:
        self.process = subprocess.Popen(["loomtools", "run", "-w", workspace], encoding="utf-8",
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        """Returns the outcome: "result" is for your program, "text" for the model."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"id": name, "name": name, "arguments": arguments}), file=self.process.stdin, flush=True)
        outcome: dict[str, Any] = json.loads(self.process.stdout.readline())
        return outcome

    def close(self) -> None:
        self.process.communicate()  # the end of input closes the workspace


tools = Tools(sys.argv[1])
print(tools.call("write_file", path="hello.txt", content="hello\n")["text"])
print(tools.call("bash", command="tr a-z A-Z < hello.txt")["result"]["stdout"], end="")
print(tools.call("undo")["text"])
tools.close()
