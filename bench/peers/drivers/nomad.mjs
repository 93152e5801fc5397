// One Nomad agent, server and client, with Raft on disk. One raw_exec batch job has N allocations.
import { writeFileSync } from "node:fs";
import { HOST, NOBODY, n, report, seconds, sh, startServer, until, workload } from "../lib.mjs";

const SLOT_MHZ = 1000;
const CONFIG = `
data_dir             = "${process.cwd()}/data/agent"
bind_addr            = "${HOST}"
log_level            = "WARN"
disable_update_check = true
advertise {
  http = "${HOST}"
  rpc  = "${HOST}"
  serf = "${HOST}"
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
vault { enabled = false }
ui { enabled = false }
server {
  enabled          = true
  bootstrap_expect = 1
}
client {
  enabled           = true
  servers           = ["${HOST}:4647"]
  network_interface = "lo"
  cpu_total_compute = ${2 * SLOT_MHZ}
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}`;

const JOB = {
  ID: "bench",
  Type: "batch",
  TaskGroups: [
    {
      Name: "true",
      Count: n,
      EphemeralDisk: { SizeMB: 10 },
      Tasks: [
        {
          Name: "true",
          Driver: "raw_exec",
          Config: { command: "/bin/true" },
          Resources: { CPU: SLOT_MHZ, MemoryMB: 32 },
          LogConfig: { Disabled: true, MaxFiles: 1, MaxFileSizeMB: 1 },
        },
      ],
    },
  ],
};

async function api(path, body) {
  const response = await fetch(
    `http://${HOST}:4646/v1/${path}`,
    body && { method: "PUT", body: JSON.stringify(body) },
  );
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function measureSpawn() {
  const elapsed = await seconds(async () => {
    await api("jobs", { Job: JOB });
    await until(async () => (await api("job/bench/summary")).Summary.true.Complete === n, 50);
  });
  const allocations = await api("job/bench/allocations");
  const succeeded = allocations.filter(
    (a) => a.ClientStatus === "complete" && !a.TaskStates.true.Failed,
  );
  return { seconds: elapsed, completed: succeeded.length };
}

// Unprivileged, so that it leaves the host's cgroups alone; that user may be unable to read the cache.
writeFileSync("agent.hcl", CONFIG);
sh(`cp "$(command -v nomad)" . && install -d -o ${NOBODY.uid} data && sync`);
const env = { ...process.env, TMPDIR: `${process.cwd()}/data`, CHECKPOINT_DISABLE: "1" };
const ready_s = await seconds(async () => {
  startServer("./nomad agent -config agent.hcl", { ...NOBODY, env });
  await until(async () =>
    (await api("nodes")).some((node) => node.Status === "ready" && node.Drivers.raw_exec.Healthy),
  );
});
const result = workload === "startup" ? { ready_s, completed: 1 } : await measureSpawn();
report({ version: (await api("nodes"))[0].Version, durable: true, ...result });
