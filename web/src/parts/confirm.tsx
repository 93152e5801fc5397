// The dialog lives apart from the button that opens it. So it keeps the question that was asked,
// and the revision that it was asked about, however the view changes meanwhile.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { refreshEverything } from "../api/changes";
import { asApiError } from "../api/client";
import { Cell, useCell } from "../lib/cell";
import { place } from "../lib/router";

const NOTICE_MS = 8000;

export interface Question {
  title: string;
  /** What will happen, and any fields. */
  body: ComponentChildren;
  verb: string;
  isDestructive?: boolean;
  /** Returns what to tell the user. */
  run: (fields: FormData) => Promise<{ done: string; warnings?: string[] }>;
}

const asked = new Cell<Question | undefined>(undefined);
const notice = new Cell<{ done: string; warnings?: string[] } | undefined>(undefined);
// A question is about the page, and the partition, that it was asked on.
place.subscribe(() => asked.set(undefined));

export const ask = (question: Question) => asked.set(question);

export function Action({ label, question }: { label: string; question: Question }) {
  return (
    <button aria-haspopup="dialog" onClick={() => ask(question)}>
      {label}
    </button>
  );
}

function Dialog({ question }: { question: Question }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [attempt, setAttempt] = useState<{ isUnderWay?: boolean; refusal?: string }>({});
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // So that typing 7 over a 5 gives 7, and not 75.
    dialog.current?.querySelector<HTMLInputElement>("input:focus")?.select();
  }, []);

  async function submit(form: HTMLFormElement) {
    if (attempt.isUnderWay) return;
    setAttempt({ isUnderWay: true });
    try {
      notice.set(await question.run(new FormData(form)));
      dialog.current?.close();
    } catch (thrown) {
      setAttempt({ refusal: asApiError(thrown).message });
    }
    refreshEverything();
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => asked.set(undefined)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id="question">{question.title}</h2>
        {question.body}
        {attempt.refusal && (
          <p class="callout tone-failed" role="alert">
            {attempt.refusal}
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button
            class={question.isDestructive ? "destructive" : "primary"}
            aria-disabled={attempt.isUnderWay}
          >
            {question.verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** The open question, if any, and what came of the last. */
export function Confirmation() {
  const question = useCell(asked);
  const result = useCell(notice);
  useEffect(() => {
    // A warning stays until it is dismissed.
    if (!result || result.warnings?.length) return;
    const timer = setTimeout(() => notice.set(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [result]);
  useEffect(() => () => asked.set(undefined), []);

  return (
    <>
      {question && <Dialog question={question} />}
      <div role="status">
        {result && (
          <div class="notice">
            <div>
              <p>{result.done}</p>
              {result.warnings?.map((warning) => (
                <p key={warning}>Warning: {warning}</p>
              ))}
            </div>
            <button onClick={() => notice.set(undefined)}>Dismiss</button>
          </div>
        )}
      </div>
    </>
  );
}

interface NumberFieldProps {
  name: string;
  label: string;
  hint?: string;
  min?: number;
  max?: number;
  /** It then must be filled in. */
  initial?: number;
  isWhole?: boolean;
}

export function NumberField({
  name,
  label,
  hint,
  min = 0,
  max,
  initial,
  isWhole,
}: NumberFieldProps) {
  return (
    <label class="field">
      {label}
      <input
        type="number"
        name={name}
        min={min}
        max={max}
        step={isWhole ? 1 : "any"}
        placeholder={hint}
        defaultValue={initial}
        required={initial !== undefined}
      />
    </label>
  );
}

/** What a NumberField holds, times `unit` and rounded. Unset if it was left empty. */
export function readNumber(fields: FormData, name: string, unit = 1): number | undefined {
  const typed = fields.get(name);
  return typed ? Math.round(Number(typed) * unit) : undefined;
}

export function CheckField(props: { name: string; label: string; initial?: boolean }) {
  return (
    <label class="check">
      <input type="checkbox" name={props.name} defaultChecked={props.initial} />
      {props.label}
    </label>
  );
}
