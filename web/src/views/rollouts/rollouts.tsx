import { useRef } from "preact/hooks";
import type { Concern } from "../../api/changes";
import { useLive } from "../../api/live";
import type { Deployment, Rollout } from "../../api/schema";
import { useIsAdmin } from "../../api/session";
import { decimal, duration, shellWord, versionName } from "../../lib/format";
import { href } from "../../lib/router";
import { Bar } from "../../parts/bar";
import { Happening } from "../../parts/events";
import { Empty, Loaded, Page, Panel } from "../../parts/layout";
import { Glyph } from "../../parts/state";
import { RolloutActions } from "./actions";
import { OtherVersions, Side } from "./versions";

const HISTORY_SHOWN = 12;
const when: Concern = (news) => news.deployments;

function Steps({ rollout: { plan, step, paused, waiting_for } }: { rollout: Rollout }) {
  const toneAt = (index: number) =>
    index < step ? "succeeded" : index > step ? "idle" : paused ? "paused" : "running";
  const rise = decimal((plan?.max_failure_rise_millionths ?? 0) / 10_000);
  return (
    <>
      <ol class="steps" aria-label="Steps">
        {plan?.steps.map((percent, index) => (
          <li key={index} class="state" aria-current={index === step && "step"}>
            <Glyph tone={toneAt(index)} />
            {decimal(percent)}%
          </li>
        ))}
        <li>{paused ? "Paused" : waiting_for && `Waiting for ${waiting_for}`}</li>
      </ol>
      <p class="quiet">
        Each step lasts at least {duration(plan?.every_ms ?? 0)} and {plan?.min_sample} attempts.
        Failures may rise by {rise} percentage points.
      </p>
    </>
  );
}

function Routing({ deployment }: { deployment: Deployment }) {
  const { name, rollout, revision } = deployment;
  const { current = "", ramping, percent = 0 } = deployment.ramp ?? {};
  const share = ramping === undefined ? 0 : percent;
  const shares = [
    `${decimal(100 - share)}% to ${versionName(current)}`,
    ...(ramping === undefined ? [] : [`${decimal(share)}% to ${versionName(ramping)}`]),
  ];
  return (
    <>
      <Panel
        title={name}
        note={`revision ${revision}`}
        tools={useIsAdmin() && <RolloutActions deployment={deployment} />}
      >
        <div class="split">
          {shares.map((words) => (
            <b key={words}>{words}</b>
          ))}
          <Bar
            total={100}
            label={shares.join(", ")}
            segments={[
              { tone: "running", value: 100 - share },
              { tone: "running", pattern: "pale", value: share },
            ]}
          />
        </div>
        {rollout && <Steps rollout={rollout} />}
      </Panel>
      <div class="columns even">
        <Side deployment={deployment} name={current} share={100 - share} />
        {ramping === undefined ? (
          <div class="panel vacant">
            <Empty command={`muster worker --deployment ${shellWord(name)}:VERSION`}>
              Nothing is ramping. Start workers of a new version, and then give it a share of the
              tasks.
            </Empty>
          </div>
        ) : (
          <Side deployment={deployment} name={ramping} share={share} />
        )}
      </div>
    </>
  );
}

function DeploymentView({ name }: { name: string }) {
  const live = useLive("GET /v1/deployments", { name }, { when, everyMs: 3000 });
  return (
    <Loaded live={live}>
      {({ deployments: [deployment] }) =>
        deployment && (
          <>
            <Routing deployment={deployment} />
            <OtherVersions deployment={deployment} />
            {deployment.history.length > 0 && (
              <Panel title="History">
                <ol class="events">
                  {deployment.history
                    .slice(-HISTORY_SHOWN)
                    .reverse()
                    .map(({ at_unix_ms, user, sentence }, index) => (
                      <Happening key={index} unixMs={at_unix_ms} user={user}>
                        {sentence}
                      </Happening>
                    ))}
                </ol>
              </Panel>
            )}
          </>
        )
      }
    </Loaded>
  );
}

export function Rollouts({ name }: { name: string | undefined }) {
  const live = useLive("GET /v1/deployments", {}, { when });
  const deployments = live.data?.deployments ?? [];
  const isRamping = ({ ramp }: Deployment) => ramp?.ramping !== undefined;
  // Chosen once, so that the page does not turn to another deployment when a ramp ends.
  const shown = useRef(name);
  shown.current ??= (deployments.find(isRamping) ?? deployments[0])?.name;
  return (
    <Page
      title="Rollouts"
      tools={
        deployments.length > 1 && (
          <nav class="choice" aria-label="Deployments">
            {deployments.map((each) => (
              <a
                key={each.name}
                href={href(["rollouts", each.name])}
                aria-current={each.name === shown.current}
              >
                {each.name}
                {isRamping(each) && <span class="quiet"> {decimal(each.ramp?.percent ?? 0)}%</span>}
              </a>
            ))}
          </nav>
        )
      }
    >
      {shown.current ? (
        <DeploymentView name={shown.current} />
      ) : (
        <Loaded live={live}>
          {() => (
            <div class="panel">
              <Empty command="muster worker --deployment ci:v1">
                There are no deployments. Give workers a version, and a new one can take a small
                share of real work first.
              </Empty>
            </div>
          )}
        </Loaded>
      )}
    </Page>
  );
}
