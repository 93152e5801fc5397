import { useEffect, useId, useRef, useState } from "preact/hooks";
import { typeLabel } from "../lib/resources";
import { setQuery, usePlace } from "../lib/router";

const TYPING_PAUSE_MS = 250;

interface ChoiceProps<T extends string> {
  label: string;
  value: T;
  options: (readonly [value: T, label: string])[];
  onChange: (value: T) => void;
}

/** Radio buttons, drawn as one row. */
export function Choice<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={label}>
      {options.map(([option, words]) => (
        <label key={option}>
          <input
            type="radio"
            name={name}
            checked={option === value}
            onChange={() => onChange(option)}
          />
          {words}
        </label>
      ))}
    </div>
  );
}

/** Which of these resources the address asks for, and a control that changes it. */
export function useResourceChoice(types: string[]) {
  const wanted = usePlace().query.resource;
  const type = types.find((each) => each === wanted) ?? types[0] ?? "cpu";
  const control = types.length > 1 && (
    <Choice
      label="Resource"
      value={type}
      options={types.map((each) => [each, typeLabel(each)])}
      onChange={(resource) => setQuery({ resource })}
    />
  );
  return [type, control] as const;
}

/** A text field that is kept in the address, under `name`. */
export function Filter({ name, label }: { name: string; label: string }) {
  const value = usePlace().query[name] ?? "";
  const [typed, setTyped] = useState<string>();
  const timer = useRef<number | undefined>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);

  function type(words: string) {
    setTyped(words);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      setQuery({ [name]: words });
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
  }

  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={typed ?? value}
      onInput={(event) => type(event.currentTarget.value)}
    />
  );
}
