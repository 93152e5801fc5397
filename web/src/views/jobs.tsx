import { anyJob } from "../api/changes";
import { useLoaded } from "../api/live";
import { readJobs } from "../api/pages";
import { capitalised } from "../lib/format";
import { setQuery, usePlace } from "../lib/router";
import { Choice, Filter } from "../parts/controls";
import { JobTable, TASK_STATES } from "../parts/job-table";
import { Empty, Loaded, Page } from "../parts/layout";
import { Pager, usePaging } from "../parts/table";

const PAGE_SIZE = 50;
const STATES = ["", "unfinished", "succeeded", "failed", "cancelled"];

export function Jobs() {
  const { state = "", name, queue, user } = usePlace().query;
  const filter = {
    name,
    queue,
    user,
    unfinished_only: state === "unfinished",
    states: TASK_STATES.filter((each) => each === state),
  };
  const paging = usePaging(JSON.stringify(filter));
  const request = { ...filter, cursor: paging.cursor, limit: PAGE_SIZE, newest_first: true };
  const live = useLoaded(JSON.stringify(request), (signal) => readJobs(request, signal), {
    when: anyJob,
  });

  const nothing = [state, name, queue, user].some(Boolean) ? (
    <Empty>No job here matches. Names must match in full.</Empty>
  ) : (
    <Empty command="muster submit -n hello -- echo hello">There are no jobs yet.</Empty>
  );
  return (
    <Page
      title="Jobs"
      tools={
        <>
          <Filter name="name" label="Name" />
          <Filter name="queue" label="Queue" />
          <Filter name="user" label="User" />
          <Choice
            label="State"
            value={state}
            options={STATES.map((each) => [each, capitalised(each || "all")])}
            onChange={(state) => setQuery({ state })}
          />
        </>
      }
    >
      <div class="panel">
        <Loaded live={live}>
          {({ items, next }) => (
            <>
              {items.length > 0 ? <JobTable jobs={items} /> : nothing}
              <Pager paging={paging} next={next}>
                {next !== undefined &&
                  items.length < PAGE_SIZE &&
                  "The search has not reached the oldest jobs."}
              </Pager>
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
