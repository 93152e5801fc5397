// Usage: node build.mjs OUT_DIR
// Writes the four files that the server embeds.
import { build } from "esbuild";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";

const [outdir, ...extra] = process.argv.slice(2);
if (!outdir || extra.length > 0) {
  console.error("Usage: node build.mjs OUT_DIR");
  process.exit(2);
}

await build({
  entryPoints: { app: "src/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  target: ["chrome123", "firefox128", "safari17.5"],
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) await copyFile(name, join(outdir, name));
