"""Keeps the core pure and the folders in their order, by reading the sources."""

import re
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

SOURCES = Path(__file__).resolve().parent.parent / "src"

# Each folder may include only itself and those before it.
LAYERS = [
    "proto",
    "base",
    "http",
    "core",
    "config",
    "store",
    "blobs",
    "engine",
    "client",
    "worker",
    "providers",
    "reapi",
    "server",
    "simulate",
    "cli",
]
# These two include still fewer, so that they run with no server, store or network.
ONLY = {"core": ["base", "core"], "simulate": ["base", "core", "config", "simulate"]}


@dataclass(frozen=True)
class Ban:
    """Something that the core may not use."""

    what: str
    instead: str
    headers: str  # Matches the whole of an included name.
    code: str  # Is searched for outside comments and strings.
    samples: tuple[str, ...]  # Lines that must be caught.
    but_in: tuple[str, ...] = ()  # Files that say why they need it.


CORE_BANS = [
    Ban(
        "a clock",
        "use the Now that the engine passes in",
        headers=r"base/clock\.h|ctime|(sys/)?time\.h|absl/time/.*",
        code=r"(?<!Core)::now\s*\(|\b(MonoNow|WallNow|ReadClocks|clock_gettime|gettimeofday)\b"
        r"|\bstd::(time|clock)\s*\(",
        samples=('#include "base/clock.h"', "#include <ctime>", "auto t = steady_clock::now();"),
    ),
    Ban(
        "a thread or a lock",
        "one thread owns a core, so leave concurrency to src/engine",
        headers=r"thread|(shared_)?mutex|condition_variable|atomic|future|semaphore|latch|barrier"
        r"|stop_token|execution|pthread\.h|absl/synchronization/.*",
        code=r"\bstd::(j?thread|this_thread|\w*mutex|atomic\w*|async)\b|\bthread_local\b",
        samples=("#include <thread>", "#include <mutex>", "std::shared_mutex lock;"),
    ),
    Ban(
        "I/O",
        "return what is to be stored or said, and let src/engine do it",
        headers=r"base/(file|log)\.h|iostream|fstream|cstdio|filesystem|(stdio|unistd|fcntl)\.h"
        r"|sys/.*|fmt/os\.h|spdlog/.*",
        code=r"\bfmt::print\b|\bstd::(cout|cerr|clog)\b|\b(f?printf|fopen|getenv)\s*\(",
        samples=(
            '#include "base/file.h"',
            '#include "base/log.h"',
            "#include <iostream>",
            "#include <fstream>",
            "#include <unistd.h>",
            'fmt::print("{}", 1);',
        ),
    ),
    Ban(
        "unseeded randomness",
        "hash an id, or a seed that the engine passes in",
        headers=r"base/random\.h|random|absl/random/.*",
        code=r"\b(random_device|RandomNumber|RandomToken)\b|\b(s?rand|getrandom)\s*\(",
        samples=('#include "base/random.h"', "#include <random>", "int n = std::rand();"),
    ),
    Ban(
        "floating point",
        "count in integers of a smaller unit, and compare ratios by cross-multiplying",
        headers=r"cmath|cfloat|math\.h",
        code=r"\b(float|double)\b|(?<![\w.])(\d[\d']*\.(?!\.)|\.\d|\d+[eE][-+]?\d)",
        samples=("double share;", "auto x = n * 0.5;", "auto x = 1e6;", "#include <cmath>"),
        but_in=("core/rollouts/percent.h", "core/rollouts/evidence.cc"),
    ),
    Ban(
        "gRPC or protobuf",
        "use the core's own structs, and convert outside it",
        headers=r"grpc(pp|\+\+)?/.*|google/protobuf/.*|.*\.pb\.h",
        code=r"\b(grpc|protobuf)::",
        samples=("#include <grpcpp/grpcpp.h>", '#include "muster/v1/task.pb.h"', "grpc::Status s;"),
    ),
    Ban(
        "SQL",
        "return records, and let src/store write them",
        headers=r"sqlite3.*|(postgresql/)?libpq.*",
        code=r"\bsqlite3\w*|\bPGconn\b",
        samples=("#include <sqlite3.h>", "#include <libpq-fe.h>", "sqlite3_step(query);"),
    ),
]

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
COMMENT_OR_STRING = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | R"(\w*)\(.*?\)\1" | "(\\.|[^"\\\n])*" | (?<!\w)'(\\.|[^'\\\n])+'""",
    re.VERBOSE | re.DOTALL,
)


def code_only(text):
    """Keeps the line numbers."""
    return COMMENT_OR_STRING.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


def owner_of(header, sources):
    """The folder that a header belongs to, or None for another project's."""
    first = PurePosixPath(header).parts[0]
    if header.endswith(".pb.h"):
        return "proto"
    if first == "muster":
        return next((f for f in LAYERS if (sources / f / "include" / header).exists()), None)
    return first if first in LAYERS else None


def line_complaints(name, header, code, sources):
    folder = name.parts[0]
    if folder == "core":
        for ban in (ban for ban in CORE_BANS if str(name) not in ban.but_in):
            if re.fullmatch(ban.headers, header) if header else re.search(ban.code, code):
                yield f"the core may not use {ban.what}: {ban.instead}"
    if not header:
        return
    if ".." in PurePosixPath(header).parts:
        yield f"name {header} by its path from src/"
    elif owner := owner_of(header, sources):
        allowed = ONLY.get(folder, LAYERS[: LAYERS.index(folder) + 1])
        if owner not in allowed:
            yield f"{folder} may not include {owner}: move what both need to an earlier folder"


def complaints(sources):
    for file in sorted([*sources.rglob("*.h"), *sources.rglob("*.cc")]):
        name = file.relative_to(sources)
        folder = name.parts[0]
        if folder not in LAYERS:
            yield f"src/{name}: give {folder} a place in LAYERS, in {Path(__file__).name}"
            continue
        text = file.read_text()
        lines = zip(text.split("\n"), code_only(text).split("\n"), strict=True)
        for number, (line, code) in enumerate(lines, start=1):
            include = INCLUDE.match(line)
            for complaint in line_complaints(name, include and include[1], code, sources):
                yield f"src/{name}:{number}: {complaint}"


def hidden_constants(sources):
    """A folder is compiled as one, so a private constant would silently replace a shared one."""
    constant = re.compile(r"(?m)^(?:inline )?constexpr [^=;(]*?\b(k[A-Z]\w*) ?[={(]")
    shared = {name for file in sources.rglob("*.h") for name in constant.findall(file.read_text())}
    for file in sorted(sources.rglob("*.cc")):
        for name in shared & set(constant.findall(file.read_text())):
            for other in set(file.parent.glob("*.cc")) - {file}:
                if re.search(rf"\b{name}\b", code_only(other.read_text())):
                    yield f"{file.name} hides {name} from {other.name}: rename it"


def complaints_about(name, text):
    """Of a tree that holds this file and two public headers."""
    files = {name: text, "base/include/muster/result.h": "", "client/include/muster/client.h": ""}
    with tempfile.TemporaryDirectory() as scratch:
        for path, contents in files.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_text(contents)
        return "\n".join(complaints(Path(scratch)))


class HouseRules(unittest.TestCase):
    def test_the_sources_keep_them(self):
        self.assertTrue(list((SOURCES / "core").rglob("*.cc")), "the core has moved")
        if found := list(complaints(SOURCES)):
            self.fail("\n" + "\n".join(found))

    def test_no_constant_hides_another(self):
        self.assertEqual(list(hidden_constants(SOURCES)), [])
        with tempfile.TemporaryDirectory() as scratch:
            for name in ("a.h", "b.cc"):
                Path(scratch, name).write_text("constexpr int kMost = 1;")
            Path(scratch, "c.cc").write_text("return kMost;")
            self.assertEqual(len(list(hidden_constants(Path(scratch)))), 1)

    def test_each_ban_fires_in_the_core_and_only_there(self):
        for ban in CORE_BANS:
            for sample in ban.samples:
                with self.subTest(sample):
                    self.assertIn(
                        f"src/core/jobs/a.cc:3: the core may not use {ban.what}: {ban.instead}",
                        complaints_about("core/jobs/a.cc", f"/* one\ntwo */\n{sample}\n"),
                    )
                    self.assertEqual(complaints_about("engine/a.cc", sample), "")

    def test_innocent_lines_pass(self):
        text = """
            #include <chrono>
            #include "base/time.h"
            #include "muster/result.h"
            // Delays double, from 0.5 s.
            auto text = "float 1.5 \\" std::mutex";
            auto quote = '"'; auto big = 1'000'000 + 0x1e5 + v1.size() + now.mono;
        """
        self.assertEqual(complaints_about("core/a.cc", text), "")

    def test_a_folder_includes_only_earlier_ones(self):
        for folder, header, complaint in [
            ("base", "core/core.h", "base may not include core"),
            ("core", "store/store.h", "core may not include store"),
            ("core", "muster/v1/task.pb.h", "core may not include proto"),
            ("engine", "muster/client.h", "engine may not include client"),
            ("worker", "server/server.h", "worker may not include server"),
            ("worker", "../server/server.h", "by its path from src/"),
            ("simulate", "store/store.h", "simulate may not include store"),
            ("misc", "base/time.h", "give misc a place in LAYERS"),
        ]:
            with self.subTest(folder=folder, header=header):
                self.assertIn(complaint, complaints_about(f"{folder}/a.h", f'#include "{header}"'))
        self.assertEqual(complaints_about("worker/a.h", '#include "muster/client.h"'), "")


if __name__ == "__main__":
    unittest.main()
