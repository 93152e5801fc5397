import { useEffect, useState } from "preact/hooks";
import { passLapsed } from "../api/client";
import { signIn, signingIn } from "../api/session";
import { useCell } from "../lib/cell";

export function SignIn() {
  const { isUnderWay, refusal } = useCell(signingIn);
  const [token, setToken] = useState("");
  useEffect(() => {
    document.title = "Sign in · Muster";
  }, []);

  return (
    <main class="sign-in panel" aria-busy={isUnderWay}>
      <img src="icon.svg" alt="" width={40} height={40} />
      <h1>{isUnderWay ? "Signing in…" : "Sign in to Muster"}</h1>
      {useCell(passLapsed) && (
        <p class="callout">Your pass has expired, or its token was revoked.</p>
      )}
      <p>Run this, and open the link that it prints.</p>
      <code class="command">muster ui</code>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          setToken("");
          void signIn(token.trim());
        }}
      >
        <label for="token">Or paste a token</label>
        <div class="tools">
          <input
            id="token"
            type="password"
            autocomplete="off"
            required
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
          <button class="primary">Sign in</button>
        </div>
        <p class="quiet">It is traded for a pass that expires. The token itself is not kept.</p>
      </form>
      {refusal && (
        <p class="callout tone-failed" role="alert">
          {refusal}
        </p>
      )}
    </main>
  );
}
