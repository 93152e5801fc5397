import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Cell } from "../lib/cell";
import { href, replacePlace } from "../lib/router";
import { asApiError, call, pass } from "./client";

export const signingIn = new Cell<{ isUnderWay?: boolean; refusal?: string }>({});

/** Trades a ticket or a token for a pass, which is all that the browser keeps. */
export async function signIn(secret: string): Promise<void> {
  if (!/^[!-~]+$/.test(secret)) {
    signingIn.set({ refusal: "That is not a token." });
    return;
  }
  signingIn.set({ isUnderWay: true });
  try {
    pass.set((await call("POST /v1/passes", {}, { bearer: secret })).secret);
    signingIn.set({});
  } catch (thrown) {
    signingIn.set({ refusal: asApiError(thrown).message });
  }
}

export const signOut = () => pass.set("");

/** Acts on a link from `muster ui`, and first takes its secret out of the address. */
export function redeemTicket(): void {
  if (location.hash.startsWith("#/")) return;
  const link = new URLSearchParams(location.hash.slice(1));
  const ticket = link.get("ticket");
  if (!ticket) return;
  replacePlace(href([], { partition: link.get("partition") ?? undefined }));
  void signIn(ticket);
}

export const IsAdmin = createContext(false);
export const useIsAdmin = () => useContext(IsAdmin);
