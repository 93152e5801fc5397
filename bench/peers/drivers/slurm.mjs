// One Slurm controller and one two-CPU node running a job array. State is saved after the reply: not durable.
import { readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { HOST, n, report, seconds, sh, startServer, until, untilListening } from "../lib.mjs";

const dir = process.cwd();
const lib = sh('dirname "$DEB_ROOT"/usr/lib/*/slurm-wlm');
process.env.LD_LIBRARY_PATH = `${lib}:${lib}/slurm-wlm`;
process.env.SLURM_CONF = `${dir}/slurm.conf`;
writeFileSync(
  process.env.SLURM_CONF,
  `
ClusterName=bench
SlurmctldHost=${hostname().split(".")[0]}(${HOST})
PluginDir=${lib}/slurm-wlm
AuthType=auth/none
CredType=cred/none
StateSaveLocation=${dir}/state
SlurmdSpoolDir=${dir}/spool
SlurmctldPidFile=${dir}/slurmctld.pid
SlurmdPidFile=${dir}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc=${dir}/completions
MaxArraySize=${n + 1}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
SlurmctldDebug=error
SlurmdDebug=error
NodeName=node NodeAddr=${HOST} CPUs=2
PartitionName=bench Nodes=node Default=YES
`,
);

// Slurm resolves with AI_ADDRCONFIG, which fails when 127.0.0.1 is the only IPv4 address.
sh("ip address add 127.0.0.2/8 dev lo && mkdir state spool");
startServer("slurmctld-wlm -D");
await untilListening(6817);
startServer(`slurmd-wlm -D -N node -d ${sh("command -v slurmstepd-wlm")}`);
await until(() => sh("sinfo --noheader --format=%T") === "idle", 100);

const completed = () => readFileSync("completions", "utf8").match(/JobState=COMPLETED/g)?.length;
const elapsed = await seconds(async () => {
  sh(`sbatch --array=1-${n} --output=/dev/null --wrap "exec /bin/true"`);
  await until(() => completed() === n);
});
report({
  version: sh("sinfo --version").split(" ")[1],
  durable: false,
  seconds: elapsed,
  completed: completed(),
});
