import { useLive } from "../../api/live";
import { capitalised, count } from "../../lib/format";
import { Loaded, Panel } from "../../parts/layout";

export function Why({ job, task }: { job: number; task?: number }) {
  // The answer turns on every other job, and on the clock.
  const live = useLive("GET /v1/jobs/{job}/why", { job: String(job), task }, { everyMs: 2000 });
  if (live.data?.cause === "not_waiting") return null;
  return (
    <Panel title="Why waiting">
      <Loaded live={live}>
        {({ sentence, fix, obstacles }) => (
          <>
            <p class="callout tone-queued">{capitalised(sentence)}</p>
            {obstacles.length > 0 && (
              <ul class="legend">
                {obstacles.map(({ what, workers }) => (
                  <li key={what}>
                    <b>{count(workers)}</b> {workers === 1 ? "worker" : "workers"}: {what}
                  </li>
                ))}
              </ul>
            )}
            {fix && (
              <p>
                <b>To fix it:</b> {fix}
              </p>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
