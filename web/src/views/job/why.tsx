import { useLive } from "../../api/live";
import { capitalised } from "../../lib/format";
import { Loaded, Panel } from "../../parts/layout";

export function Why({ job, task }: { job: number; task?: number }) {
  // The answer turns on every other job, and on the clock.
  const live = useLive("GET /v1/jobs/{job}/why", { job: String(job), task }, { everyMs: 2000 });
  if (live.data?.cause === "not_waiting") return null;
  return (
    <Panel title="Why waiting">
      <Loaded live={live}>
        {({ sentence, fix }) => (
          <>
            <p class="callout tone-queued">{capitalised(sentence)}</p>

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
