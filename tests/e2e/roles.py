"""Who may make which call."""

# Beside administrators, who may make every call.
ROLE_OF = {
    **dict.fromkeys(["Submit", "SubmitStream", "Session", "GetJob", "ListJobs"], "user"),
    **dict.fromkeys(["ListTasks", "ReadLogs", "Cancel", "Retry", "Explain", "MoveJob"], "user"),
    **dict.fromkeys(["ListPartitions", "ListWorkers", "GetOverview"], "user"),
    **dict.fromkeys(["ListQueues", "GetUsage", "ListDeployments", "ListFleets"], "user"),
    **dict.fromkeys(["SummarizeJob", "ListEvents", "GetHistory", "Watch"], "user"),
    **dict.fromkeys(["Upload", "ListFiles", "ReadFile", "CreateTicket", "SignIn"], "user"),
    **dict.fromkeys(["Sync", "AppendOutput", "GetTemplate"], "worker"),
    **dict.fromkeys(["ChangeWorker", "ChangeLabelRule", "ApplyQueues", "ChangeRollout"], "admin"),
    **dict.fromkeys(["ApplyFleet", "ScaleFleet", "DeleteFleet"], "admin"),
    **dict.fromkeys(["CreateToken", "ListTokens", "RevokeToken"], "admin"),
    **dict.fromkeys(["GetCapabilities", "FindMissingBlobs", "GetTree", "GetCaller"], "any"),
    **dict.fromkeys(["BatchUpdateBlobs", "BatchReadBlobs"], "any"),
    **dict.fromkeys(["Read", "Write", "QueryWriteStatus"], "any"),
    **dict.fromkeys(["GetActionResult", "Execute", "WaitExecution"], "user"),
    "UpdateActionResult": "admin",
}


def queue_file(**partitions):
    """Each partition has these leaves. Anyone may submit, and the group ops administers root.a."""
    lines = ["partitions:"]
    for name, leaves in partitions.items():
        lines += [f"- name: {name}", "  queues:", "  - name: root", "    submitacl: '*'"]
        lines += ["    queues:"]
        for leaf in leaves:
            lines += [f"    - name: {leaf}", *(["      adminacl: ' ops'"] if leaf == "a" else [])]
    return "\n".join(lines).encode()
