import { anyJob, oneJob } from "../../api/changes";
import { useLive } from "../../api/live";

/** `job` is an id or a name, and a name may come to mean a newer job. */
export const useJob = (job: string) =>
  useLive(
    "GET /v1/jobs/{job}",
    { job },
    { when: /^\d+$/.test(job) ? oneJob(Number(job)) : anyJob },
  );
