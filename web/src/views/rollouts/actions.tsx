import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { call } from "../../api/client";
import type { ChangeRolloutRequest, Deployment } from "../../api/schema";
import { capitalised, versionName } from "../../lib/format";
import { Action, CheckField, type Question } from "../../parts/confirm";

type Change = Partial<ChangeRolloutRequest>;

/** It names the revision that was on show, so it cannot override a change that was not. */
function changing(
  { name, revision }: Deployment,
  wording: { title: string; verb: string; body: ComponentChildren; isDestructive?: boolean },
  read: (fields: FormData) => Change,
): Question {
  return {
    ...wording,
    run: async (fields) => {
      const request = { deployment: name, revision, force: fields.has("force"), ...read(fields) };
      const { changed, deployment, warnings } = await call(
        "POST /v1/deployments/{deployment}",
        request,
      );
      const sentence = changed ? deployment?.history.at(-1)?.sentence : undefined;
      return { done: `${capitalised(sentence ?? "it was so already")}.`, warnings };
    },
  };
}

const Force = () => <CheckField name="force" label="Even if its workers cannot take the work" />;

function RampFields({ deployment, candidates }: { deployment: Deployment; candidates: string[] }) {
  const { ramp, rollout } = deployment;
  // A float of 32 bits, which would otherwise read 0.10000000149.
  const initial = ramp?.ramping === undefined ? 5 : Number(ramp.percent.toPrecision(6));
  const [percent, setPercent] = useState(String(initial));
  const [version, setVersion] = useState(ramp?.ramping ?? candidates[0]);
  const bounds = {
    min: 0,
    max: 100,
    value: percent,
    onInput: (event: { currentTarget: HTMLInputElement }) => setPercent(event.currentTarget.value),
  };
  return (
    <>
      <p>
        The rest stays on {versionName(ramp?.current ?? "")}. Waiting tasks move at once, and
        running ones finish where they are.
        {rollout && " This takes over from the automatic rollout."}
      </p>
      <div class="fields">
        <label class="field">
          Percent of tasks
          <input type="number" name="percent" step="any" required {...bounds} />
        </label>
        <label class="field">
          To version
          <select
            name="version"
            value={version}
            onChange={(event) => setVersion(event.currentTarget.value)}
          >
            {candidates.map((name) => (
              <option key={name} value={name}>
                {versionName(name)}
              </option>
            ))}
          </select>
        </label>
      </div>
      <input type="range" aria-label="Percent of tasks" {...bounds} />
      <Force />
    </>
  );
}

const ramping = (deployment: Deployment, candidates: string[]) =>
  changing(
    deployment,
    {
      title: `Change the ramp of ${deployment.name}?`,
      verb: "Set the ramp",
      body: <RampFields deployment={deployment} candidates={candidates} />,
    },
    (fields) => ({
      change: "ramp",
      version: fields.get("version") as string,
      percent: Number(fields.get("percent")),
    }),
  );

export const promoting = (deployment: Deployment, version: string) =>
  changing(
    deployment,
    {
      title: `Make ${versionName(version)} current?`,
      verb: "Make it current",
      body: (
        <>
          <p>
            It takes the place of {versionName(deployment.ramp?.current ?? "")} for every task of{" "}
            {deployment.name} that is not pinned.
          </p>
          <Force />
        </>
      ),
    },
    () => ({ change: "current", version }),
  );

function undoing(deployment: Deployment) {
  const { name, previous, ramp } = deployment;
  const body = (
    <p>Any ramp ends, and all work goes to {versionName(previous ?? ramp?.current ?? "")}.</p>
  );
  const wording = { title: `Undo the last change of ${name}?`, verb: "Undo", body };
  return changing(deployment, { ...wording, isDestructive: true }, () => ({ change: "undo" }));
}

function pausing(deployment: Deployment, change: "pause" | "resume") {
  const verb = capitalised(change);
  const effect =
    change === "pause"
      ? "It stays at this step, but a bad canary is still withdrawn."
      : "It goes on to its next step when the evidence allows.";
  const wording = {
    title: `${verb} the rollout of ${deployment.name}?`,
    verb,
    body: <p>{effect}</p>,
  };
  return changing(deployment, wording, () => ({ change }));
}

export function RolloutActions({ deployment }: { deployment: Deployment }) {
  const { ramp, rollout, previous, versions } = deployment;
  const candidates = [...versions.map(({ name }) => name).reverse(), ""].filter(
    (name) => name !== ramp?.current,
  );
  const pause = rollout && pausing(deployment, rollout.paused ? "resume" : "pause");
  return (
    <>
      {pause && <Action label={pause.verb} question={pause} />}
      {(ramp?.ramping ?? previous) !== undefined && (
        <Action label="Undo" question={undoing(deployment)} />
      )}
      {candidates.length > 0 && (
        <Action label="Change ramp" question={ramping(deployment, candidates)} />
      )}
    </>
  );
}
