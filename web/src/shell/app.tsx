import { useEffect, useRef } from "preact/hooks";
import { connection, watchChanges } from "../api/changes";
import { pass } from "../api/client";
import { useLive } from "../api/live";
import { IsAdmin, signingIn } from "../api/session";
import { useCell } from "../lib/cell";
import { usePlace } from "../lib/router";
import { Confirmation } from "../parts/confirm";
import { Empty, Page } from "../parts/layout";
import { Fleets } from "../views/fleets";
import { JobPage } from "../views/job/job";
import { TaskPage } from "../views/job/task";
import { Jobs } from "../views/jobs";
import { Nodes } from "../views/nodes/nodes";
import { WorkerPage } from "../views/nodes/worker";
import { Overview } from "../views/overview";
import { Queues } from "../views/queues";
import { Rollouts } from "../views/rollouts/rollouts";
import { SignIn } from "./sign-in";
import { TopBar } from "./top-bar";

function View({ path: [section, name, task] }: { path: string[] }) {
  if (section === undefined) return <Overview />;
  if (section === "queues") return <Queues />;
  if (section === "jobs" && name && task) return <TaskPage job={name} task={Number(task)} />;
  if (section === "jobs") return name ? <JobPage job={name} /> : <Jobs />;
  if (section === "nodes") return name ? <WorkerPage name={name} /> : <Nodes />;
  if (section === "rollouts") return <Rollouts name={name} />;
  if (section === "fleets") return <Fleets />;
  return (
    <Page title="No such page">
      <Empty>The dashboard has nothing at this address.</Empty>
    </Page>
  );
}

function Alerts() {
  const isAway = useCell(connection) === "reconnecting";
  const { refusal } = useCell(signingIn);
  return (
    <>
      {isAway && (
        <p class="callout tone-failed" role="alert">
          The server does not answer, so what you see may be out of date.
        </p>
      )}
      {refusal && (
        <p class="callout" role="alert">
          That link did not sign in, so you are still signed in as before: {refusal}{" "}
          <button onClick={() => signingIn.set({})}>Dismiss</button>
        </p>
      )}
    </>
  );
}

function Dashboard() {
  const { path, query } = usePlace();
  const caller = useLive("GET /v1/caller", {}).data;
  useEffect(watchChanges, [query.partition]);

  // As a page load would, a new view starts at its top and tells a screen reader so.
  const main = useRef<HTMLElement>(null);
  const view = JSON.stringify([query.partition, path]);
  const shownView = useRef(view);
  useEffect(() => {
    if (shownView.current === view) return;
    shownView.current = view;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);

  return (
    <IsAdmin.Provider value={caller?.role === "admin"}>
      <a
        class="skip"
        href="#main"
        onClick={(event) => {
          event.preventDefault();
          main.current?.focus();
        }}
      >
        Skip to content
      </a>
      <TopBar caller={caller} />
      <main id="main" ref={main} tabIndex={-1}>
        <Alerts />
        <View key={view} path={path} />
      </main>
      <Confirmation />
    </IsAdmin.Provider>
  );
}

export function App() {
  const secret = useCell(pass);
  const { isUnderWay } = useCell(signingIn);
  return secret && !isUnderWay ? <Dashboard key={secret} /> : <SignIn />;
}
