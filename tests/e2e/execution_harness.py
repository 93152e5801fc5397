"""Actions, sent and followed as a build tool would."""

from harness import gate, until
from queue_harness import QueueTest
from reapi_harness import Code, RemoteTest, as_bytes, message, unpack

QUEUED, EXECUTING = 2, 3
METADATA = "build.bazel.remote.execution.v2.requestmetadata-bin"


def code_of(response):
    return next(code for code in Code if code.value[0] == response.status.code)


def missing_in(details):
    (failure,) = (unpack("google.rpc.PreconditionFailure", detail) for detail in details)
    return {(violation.type, violation.subject) for violation in failure.violations}


class Operation:
    """One stream of Execute or WaitExecution."""

    def __init__(self, stream):
        self.stream = stream
        self.last = None

    def advance(self):
        self.last = next(self.stream)
        return unpack("ExecuteOperationMetadata", self.last.metadata)

    @property
    def name(self):
        if self.last is None:
            self.advance()
        return self.last.name

    @property
    def task(self):
        """As the command line takes it."""
        return ":".join(self.name.split("/")[1:3])

    @property
    def job(self):
        return int(self.name.split("/")[1])

    def await_worker(self):
        while (state := self.advance()).stage != EXECUTING:
            pass
        return state.partial_execution_metadata.worker

    def response(self):
        while self.last is None or not self.last.done:
            self.advance()
        return unpack("ExecuteResponse", self.last.response)

    def leave(self):
        self.stream.cancel()


class ExecutionTest(RemoteTest, QueueTest):
    def action(self, script="true", inputs=None, outputs=(), platform=None, command=None, **fields):
        """Uploads an action that runs a shell script, and returns its Digest."""
        usual = {
            "arguments": [b"sh", b"-c", script.encode()],
            "environment_variables": [{"name": b"PATH", "value": b"/usr/bin:/bin"}],
            "output_paths": map(as_bytes, outputs),
        }
        properties = [{"name": name, "value": value} for name, value in (platform or {}).items()]
        if "input_root_digest" not in fields:
            fields["input_root_digest"] = self.remote.put_tree(inputs or {})
        action = message(
            "Action",
            command_digest=self.remote.put(message("Command", **usual | (command or {}))),
            platform={"properties": properties},
            **fields,
        )
        return self.remote.put(action)

    def held(self, name="go"):
        """A script that says when it has started, and then blocks until that gate opens."""
        return f"echo $$ >>{self.dir}/starts; {gate(self.dir / name)}"

    def _open(self, method, request, by, invocation, target):
        remote = by or self.remote
        metadata = message(
            "RequestMetadata",
            tool_details={"tool_name": b"bazel"},
            tool_invocation_id=as_bytes(invocation),
            target_id=as_bytes(target),
        )
        remote.metadata.append((METADATA, metadata.SerializeToString()))
        stream = remote.open(method, iter([request]))
        remote.metadata.pop()
        return Operation(stream)

    def execute(self, action, by=None, invocation="one", target="", **request):
        return self._open("Execute", {"action_digest": action} | request, by, invocation, target)

    def wait_on(self, name, by=None, invocation="one"):
        return self._open("WaitExecution", {"name": name}, by, invocation, "")

    def result_of(self, operation, exit_code=0):
        response = operation.response()
        self.assertEqual(code_of(response), Code.OK, response.status.message)
        result = response.result
        said = self.remote.get(result.stderr_digest)
        self.assertEqual(result.exit_code, exit_code, said)
        return result

    def printed_by(self, action, **request):
        result = self.result_of(self.execute(action, **request))
        return self.remote.get(result.stdout_digest).decode()

    def failure_of(self, operation, code):
        """What the response says."""
        response = operation.response()
        self.assertEqual(code_of(response), code, response.status.message)
        return response.status.message

    def await_task(self, operation, state):
        def task():
            (found,) = self.query("tasks", operation.task)
            return found["state"] == state and found

        return until(f"task {operation.task} is {state}", task)
