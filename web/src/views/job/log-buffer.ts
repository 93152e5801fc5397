import type { LogChunk, OutputStream } from "../../api/schema";
import { binary } from "../../lib/format";

export const TAIL_BYTES = 64 * 1024;
const MAX_CHARACTERS = 4 * TAIL_BYTES;
const MAX_PIECES = 1000;

export interface Piece {
  id: number;
  stream: OutputStream;

  text: string;
}

/** The end of an attempt's output, in bounded room however much it prints. */
export class LogBuffer {
  pieces: Piece[] = [];
  /** Whether anything before `pieces` is missing. */
  isCut = false;
  private characters = 0;
  // One for each stream, since a chunk may end inside a character.
  private readonly decoders = new Map<OutputStream, TextDecoder>();

  add({ stream = "stdout", data, next }: LogChunk): void {
    const bytes = binary(data);

    let decoder = this.decoders.get(stream);
    if (!decoder) {
      this.decoders.set(stream, (decoder = new TextDecoder()));
      this.isCut ||= (next?.[`${stream}_offset`] ?? 0) > bytes.length;
    }
    const text = decoder.decode(bytes, { stream: true });
    const last = this.pieces.at(-1);
    if (last?.stream === stream) last.text += text;
    else this.pieces.push({ id: (last?.id ?? 0) + 1, stream, text });
    this.characters += text.length;
    this.trim();
  }

  private trim(): void {
    for (let [first] = this.pieces; first; [first] = this.pieces) {
      const excess =
        this.pieces.length > MAX_PIECES ? first.text.length : this.characters - MAX_CHARACTERS;
      if (excess <= 0 && this.pieces.length <= MAX_PIECES) return;
      this.isCut = true;
      this.characters -= Math.min(excess, first.text.length);
      first.text = first.text.slice(excess);
      if (!first.text) this.pieces.shift();
    }
  }
}

// eslint-disable-next-line no-control-regex -- these are what it is for
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** Roughly as a terminal would leave it: no colour codes, and a progress bar's last state. */
export const readable = (text: string) =>
  text
    .replace(TERMINAL_CODES, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
