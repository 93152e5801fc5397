"""Blobs and cached results, through the Remote Execution API."""

import contextlib
import ctypes
import queue
import random
import unittest

from harness import until
from reapi_harness import (
    Code,
    Remote,
    RemoteTest,
    details_of,
    digest_of,
    message,
    read_name,
    unpack,
    write_name,
    write_requests,
)
from rpc import grpc

ZSTD = "compressed-blobs/zstd"
BLAKE3 = 9
MIB = 1 << 20
# On either side of the size at which a blob gets a file, and of that of a Read's messages.
SIZES = (1000, 700_000)

libzstd = ctypes.CDLL("libzstd.so.1")


def through_zstd(function, room, data, *level):
    out = ctypes.create_string_buffer(room)
    function.restype = ctypes.c_ssize_t
    size = function(out, ctypes.c_size_t(room), data, ctypes.c_size_t(len(data)), *level)
    if size < 0:
        raise AssertionError(f"zstd failed with {size}")
    return out.raw[:size]


def compress(data):
    return through_zstd(libzstd.ZSTD_compress, 2 * len(data) + 100, data, 3)


def decompress(data):
    return through_zstd(libzstd.ZSTD_decompress, 4 * MIB, data)


def text(size, seed=0):
    """It can be compressed to about half."""
    return random.Random(seed).randbytes(size // 2).hex().encode()


def codes(response):
    by_number = {code.value[0]: code for code in Code}
    return [by_number[each.status.code] for each in response.responses]


class StorageTest(RemoteTest):
    flags = ()

    def setUp(self):
        super().setUp()
        self.start_server(*self.flags)

    def write(self, name, data, **options):
        return self.remote.call("Write", *write_requests(name, data, **options))[0].committed_size

    def read(self, name, **fields):
        pieces = self.remote.call("Read", {"resource_name": name, **fields})
        return b"".join(piece.data for piece in pieces)

    def begin_write(self, data, by=None):
        """Sends the first half, and holds the stream open."""
        outbox = queue.Queue()
        self.addCleanup(outbox.put, None)
        outbox.put({"resource_name": write_name(digest_of(data)), "data": data[: len(data) // 2]})
        return (by or self.remote).open("Write", iter(outbox.get, None))

    def unfinished(self):
        return list(self.home.glob("blobs/cache/limbo/*"))

    def store_result(self, action, **result):
        return self.remote.ask("UpdateActionResult", action_digest=action, action_result=result)

    def is_hit(self, action, by=None):
        try:
            (by or self.remote).ask("GetActionResult", action_digest=action)
        except grpc.RpcError as error:
            self.assertEqual(error.code(), Code.NOT_FOUND)
            return False
        return True


class Capabilities(StorageTest):
    def test_they_suit_every_bazel(self):
        told = self.remote.ask("GetCapabilities", instance_name="any/name")
        versions = [
            (each.major, each.minor) for each in (told.low_api_version, told.high_api_version)
        ]
        self.assertEqual(versions, [(2, 0), (2, 3)])
        cache = message(
            "CacheCapabilities",
            digest_functions=["SHA256"],
            action_cache_update_capabilities={"update_enabled": True},
            max_batch_total_size_bytes=3 * MIB,
            symlink_absolute_path_strategy="DISALLOWED",
            supported_compressors=["ZSTD"],
            supported_batch_update_compressors=["ZSTD"],
            max_cas_blob_size_bytes=20 << 30,
        )
        self.assertEqual(told.cache_capabilities, cache)
        every_priority = {"min_priority": -(2**31), "max_priority": 2**31 - 1}
        execution = message(
            "ExecutionCapabilities",
            exec_enabled=True,
            digest_function="SHA256",
            digest_functions=["SHA256"],
            execution_priority_capabilities={"priorities": [every_priority]},
        )
        self.assertEqual(told.execution_capabilities, execution)

    def test_other_digest_functions_are_refused(self):
        methods = ["FindMissingBlobs", "BatchUpdateBlobs", "BatchReadBlobs", "GetTree"]
        for method in [*methods, "GetActionResult", "UpdateActionResult"]:
            error = self.assert_refused(Code.INVALID_ARGUMENT, method, {"digest_function": BLAKE3})
            self.assertIn("SHA-256", error.details())


class Streams(StorageTest):
    def test_a_blob_is_read_whole_or_in_part(self):
        for size in SIZES:
            data = text(size)
            digest = digest_of(data)
            self.assertEqual(self.remote.missing(digest), [digest])
            self.assert_refused(Code.NOT_FOUND, "Read", {"resource_name": read_name(digest)})
            self.assertEqual(self.write(write_name(digest), data, piece=size // 3), size)
            self.assertEqual(self.remote.missing(digest), [])
            for offset, limit in [(0, 0), (7, 0), (7, 9), (size - 1, 2**63 - 1), (size, 0)]:
                got = self.read(read_name(digest), read_offset=offset, read_limit=limit)
                self.assertEqual(got, data[offset:][: limit or None])
            whole = {"resource_name": read_name(digest)}
            for offset in (-1, size + 1):
                self.assert_refused(Code.OUT_OF_RANGE, "Read", whole | {"read_offset": offset})
            self.assert_refused(Code.INVALID_ARGUMENT, "Read", whole | {"read_limit": -1})

    def test_the_empty_blob_needs_no_upload(self):
        empty = digest_of(b"")
        self.assertEqual(self.remote.missing(empty), [])
        self.assertEqual(self.remote.get(empty), b"")
        self.assertEqual(decompress(self.read(read_name(empty, ZSTD))), b"")
        self.assertEqual(codes(self.remote.ask("BatchReadBlobs", digests=[empty])), [Code.OK])
        self.assertEqual(len(self.remote.ask("GetTree", root_digest=empty).directories), 1)
        self.assertEqual(self.write(write_name(empty), b""), 0)

    def test_names_are_parsed_by_keyword(self):
        for instance in ("team/", "a/b/c/", "/", "blobs/", "uploads/", "root/uploads/blobs/"):
            data = instance.encode()
            name = read_name(digest_of(data))
            self.write(f"{instance}uploads/same-id/{name}/a/blobs/suffix", data)
            self.assertEqual(self.read(instance + name), data)
        sha = digest_of(b"x").hash
        wrong = ["", "blobs", f"blobs/{sha}", f"blobs/{sha}/-1", f"blobs/{sha}/1x", "blobs/../1"]
        wrong += [f"blobs/{sha.upper()}/1", f"blobs/blake3/{sha}/1", f"blobs/{sha}/{2**63}"]
        for name in [*wrong, f"compressed-blobs/deflate/{sha}/1", "\x1b" * 10_000]:
            self.assert_refused(Code.INVALID_ARGUMENT, "Read", {"resource_name": name})
            for method in ("Write", "QueryWriteStatus"):
                request = {"resource_name": f"uploads/id/{name}"}
                error = self.assert_refused(Code.INVALID_ARGUMENT, method, request)
                self.assertRegex(error.details(), r"\A[ -~]*HASH/SIZE[ -~]*\Z")

    def test_a_wrong_write_keeps_nothing(self):
        for size in SIZES:
            data = text(size)
            name = write_name(digest_of(data))
            first, last = write_requests(name, data, piece=size // 2)
            for requests in [
                write_requests(name, text(size, seed=1)),
                write_requests(name, data[:-1]),
                write_requests(name, data + b"x"),
                [],
                [first],
                [last | {"resource_name": name}],
                [first, last | {"write_offset": 1}],
                [first, last | {"resource_name": write_name(digest_of(data))}],
            ]:
                self.assert_refused(Code.INVALID_ARGUMENT, "Write", *requests)
            self.assertTrue(self.remote.missing(digest_of(data)))
        self.assertEqual(self.unfinished(), [])

    def test_a_broken_write_starts_again_and_a_needless_one_ends_early(self):
        def status():
            told = self.remote.ask("QueryWriteStatus", resource_name=write_name(digest_of(data)))
            return told.committed_size, told.complete

        data = text(MIB)
        stream = self.begin_write(data)
        until("it has begun", self.unfinished)
        stream.cancel()
        until("it is cleared away", lambda: not self.unfinished())
        self.assertEqual(status(), (0, False))
        self.remote.put(data)
        self.assertEqual(status(), (MIB, True))
        self.assertEqual([each.committed_size for each in self.begin_write(data)], [MIB])
        self.assertEqual(self.write(write_name(digest_of(data), ZSTD), compress(data)), -1)

    def test_zstd_goes_both_ways_and_mixes_with_plain(self):
        for size in SIZES:
            data = text(size)
            digest, packed = digest_of(data), compress(data)
            self.assertEqual(
                self.write(write_name(digest, ZSTD), packed, piece=size // 7), len(packed)
            )
            self.assertEqual(self.remote.get(digest), data)
            for offset in (0, 11, size):
                got = self.read(read_name(digest, ZSTD), read_offset=offset)
                self.assertEqual(decompress(got), data[offset:])
                self.assertLess(len(got), size * 0.7)
            limited = {"resource_name": read_name(digest, ZSTD), "read_limit": 1}
            self.assert_refused(Code.INVALID_ARGUMENT, "Read", limited)

    def test_bad_zstd_is_refused_without_being_expanded(self):
        data = text(1000)
        digest = digest_of(data)
        before = self.server.peak_memory_mib()
        for packed in (data, compress(data)[:-1], compress(bytes(MIB)) * 4096):
            requests = write_requests(write_name(digest, ZSTD), packed)
            self.assert_refused(Code.INVALID_ARGUMENT, "Write", *requests)
            upload = {"digest": digest, "data": packed, "compressor": "ZSTD"}
            answer = self.remote.ask("BatchUpdateBlobs", requests=[upload])
            self.assertEqual(codes(answer), [Code.INVALID_ARGUMENT])
        self.assertLess(self.server.peak_memory_mib() - before, 100)

    def test_a_large_blob_is_never_in_memory(self):
        before = self.server.peak_memory_mib()
        data = text(MIB) * 200
        self.assertEqual(digest_of(self.remote.get(self.remote.put(data))), digest_of(data))
        self.assertLess(self.server.peak_memory_mib() - before, 100)


class Batches(StorageTest):
    def test_each_item_has_its_own_status(self):
        small, large, packed, absent = text(10), text(700_000), text(2000), digest_of(b"absent")
        malformed = message("Digest", hash="abc", size_bytes=1)
        uploads = [
            {"digest": digest_of(small), "data": small},
            {"digest": absent, "data": b"other!"},
            {"digest": digest_of(large), "data": large},
            {"digest": malformed, "data": b"x"},
            {"digest": digest_of(packed), "data": compress(packed), "compressor": "ZSTD"},
            {"digest": absent, "data": b"absent", "compressor": 2},
        ]
        digests = [upload["digest"] for upload in uploads]
        answer = self.remote.ask("BatchUpdateBlobs", requests=uploads)
        self.assertEqual([each.digest for each in answer.responses], digests)
        self.assertEqual(codes(answer), [Code.OK, Code.INVALID_ARGUMENT] * 3)

        answer = self.remote.ask("BatchReadBlobs", digests=digests[:5])
        self.assertEqual(
            codes(answer), [Code.OK, Code.NOT_FOUND, Code.OK, Code.INVALID_ARGUMENT, Code.OK]
        )
        self.assertEqual([each.data for each in answer.responses], [small, b"", large, b"", packed])
        answer = self.remote.ask("BatchReadBlobs", digests=digests[::2], acceptable_compressors=[1])
        self.assertEqual([each.compressor for each in answer.responses], [0, 1, 1])
        self.assertEqual([decompress(each.data) for each in answer.responses[1:]], [large, packed])
        self.assert_refused(Code.INVALID_ARGUMENT, "FindMissingBlobs", {"blob_digests": digests})

    def test_a_batch_may_reach_the_advertised_total_and_not_pass_it(self):
        blobs = [text(MIB, seed) for seed in range(3)] + [b"x"]
        uploads = [{"digest": digest_of(data), "data": data} for data in blobs]
        digests = [digest_of(data) for data in blobs]
        self.assert_refused(Code.INVALID_ARGUMENT, "BatchUpdateBlobs", {"requests": uploads})
        self.assertEqual(self.remote.missing(*digests), digests)
        self.assertEqual(
            codes(self.remote.ask("BatchUpdateBlobs", requests=uploads[:3])), [Code.OK] * 3
        )
        self.assertEqual(
            codes(self.remote.ask("BatchReadBlobs", digests=digests[:3])), [Code.OK] * 3
        )
        huge = {"hash": digests[0].hash, "size_bytes": 2**63 - 1}
        for asked in (digests, [huge, huge]):
            self.assert_refused(Code.INVALID_ARGUMENT, "BatchReadBlobs", {"digests": asked})
        packed = {"digest": huge, "data": compress(b"x"), "compressor": "ZSTD"}
        self.assert_refused(Code.INVALID_ARGUMENT, "BatchUpdateBlobs", {"requests": [packed]})

    def test_thousands_are_stored_and_found_at_once(self):
        blobs = [b"%d" % number for number in range(10_000)]
        uploads = [{"digest": digest_of(data), "data": data} for data in blobs[::2]]
        self.assertEqual(
            set(codes(self.remote.ask("BatchUpdateBlobs", requests=uploads))), {Code.OK}
        )
        digests = [digest_of(data) for data in blobs]
        self.assertEqual(self.remote.missing(*digests), digests[1::2])


class Trees(StorageTest):
    def pages(self, root, **fields):
        return self.remote.call("GetTree", {"root_digest": root, **fields})

    def directory_of(self, *children):
        nodes = [{"name": b"%d" % at, "digest": child} for at, child in enumerate(children)]
        return self.remote.put(message("Directory", directories=nodes))

    def test_it_is_paged_and_any_page_can_be_resumed(self):
        root = self.remote.put_tree({f"d{n}": {"deep": {f"f{n}": "x"}} for n in range(3)})
        pages = self.pages(root, page_size=3)
        self.assertEqual([len(page.directories) for page in pages], [3, 3, 1])
        self.assertEqual([bool(page.next_page_token) for page in pages], [True, True, False])
        (whole,) = self.pages(root)
        self.assertEqual(
            [each for page in pages for each in page.directories], list(whole.directories)
        )
        self.assertEqual(
            self.pages(root, page_size=3, page_token=pages[0].next_page_token), pages[1:]
        )
        for wrong in (
            {"page_token": "x"},
            {"page_size": -1},
            {"root_digest": self.remote.put(b"\xff")},
        ):
            self.assert_refused(Code.INVALID_ARGUMENT, "GetTree", {"root_digest": root} | wrong)

    def test_pages_fit_a_clients_usual_limit(self):
        files = [{"name": b"%0250d" % number} for number in range(3000)]
        children = [self.remote.put(message("Directory", files=files[skip:])) for skip in range(8)]
        pages = self.pages(self.directory_of(*children))
        self.assertEqual(sum(len(page.directories) for page in pages), 9)

    def test_only_an_absent_root_is_an_error(self):
        absent = digest_of(b"absent")
        self.assert_refused(Code.NOT_FOUND, "GetTree", {"root_digest": absent})
        (page,) = self.pages(self.directory_of(absent, self.remote.put_tree({"f": "x"})))
        self.assertEqual(len(page.directories), 2)

    def test_a_repeated_subtree_comes_once(self):
        root = digest_of(b"")
        for _ in range(100):
            root = self.directory_of(root, root)
        (page,) = self.pages(root)
        self.assertEqual(len(page.directories), 101)


class Results(StorageTest):
    action = digest_of(b"need not be an Action, nor be stored")

    def test_a_hit_needs_every_blob_that_it_names(self):
        def directory(data, **more):
            return message("Directory", files=[{"name": b"f", "digest": digest_of(data)}], **more)

        tree = message("Tree", root=directory(b"in root"), children=[directory(b"in child")])
        lower = directory(b"in lower").SerializeToString()
        upper = directory(b"in upper", directories=[{"name": b"d", "digest": digest_of(lower)}])
        tree, upper = tree.SerializeToString(), upper.SerializeToString()
        needed = [b"file", b"out", b"err", tree, b"in root", b"in child"]
        needed += [upper, lower, b"in upper", b"in lower"]
        for absent in needed:
            self.server.end()
            self.start_server("--blobs", self.dir / digest_of(absent).hash)
            self.store_result(
                self.action,
                output_files=[{"path": b"a", "digest": digest_of(b"file")}],
                output_directories=[
                    {"path": b"b", "tree_digest": digest_of(tree)},
                    {"path": b"c", "root_directory_digest": digest_of(upper)},
                ],
                stdout_digest=digest_of(b"out"),
                stderr_digest=digest_of(b"err"),
            )
            for data in set(needed) - {absent}:
                self.remote.put(data)
            self.assertFalse(self.is_hit(self.action), absent)
            self.remote.put(absent)
            self.assertTrue(self.is_hit(self.action), absent)

    def test_bytes_are_inlined_only_on_request_and_as_far_as_they_fit(self):
        contents = {b"a": b"small", b"b": text(2 * MIB), b"c": text(2 * MIB, 1), b"d": b"unasked"}
        files = [{"path": path, "digest": self.remote.put(data)} for path, data in contents.items()]
        self.store_result(self.action, output_files=files, stdout_raw=b"out", stderr_raw=b"err")
        plain = self.remote.ask("GetActionResult", action_digest=self.action)
        self.assertEqual((plain.stdout_raw, self.remote.get(plain.stdout_digest)), (b"", b"out"))
        wanted = {"inline_stderr": True, "inline_output_files": [b"a", b"b", b"c"]}
        full = self.remote.ask("GetActionResult", action_digest=self.action, **wanted)
        self.assertEqual((full.stdout_raw, full.stderr_raw), (b"", b"err"))
        self.assertEqual([len(file.contents) for file in full.output_files], [5, 2 * MIB, 0, 0])

    def test_fields_that_muster_does_not_know_are_kept(self):
        node_properties = b"\x3a\x02\x1a\x00"
        file = message("OutputFile", path=b"a", digest=self.remote.put("x"))
        file.MergeFromString(node_properties)
        self.store_result(self.action, output_files=[file])
        (got,) = self.remote.ask("GetActionResult", action_digest=self.action).output_files
        self.assertIn(node_properties, got.SerializeToString())

    def test_failures_and_nonsense_are_not_cached(self):
        self.store_result(self.action, exit_code=1)
        for result in [
            None,
            {"output_files": [{"digest": {"hash": "abc"}}]},
            {"output_directories": [{"path": b"d"}]},
            {"stdout_raw": b"this", "stdout_digest": digest_of(b"that")},
        ]:
            request = {"action_digest": self.action, "action_result": result}
            self.assert_refused(Code.INVALID_ARGUMENT, "UpdateActionResult", request)
        self.assertFalse(self.is_hit(self.action))

    def test_partitions_share_blobs_and_not_results(self):
        partitions = [
            f"- {{name: {name}, queues: [{{name: root}}]}}" for name in ("default", "gpu")
        ]
        self.remote.ask("ApplyQueues", text="\n".join(["partitions:", *partitions]).encode())
        gpu = Remote(self, partition="gpu")
        self.store_result(self.action, stdout_raw=b"out")
        self.assertEqual(gpu.get(digest_of(b"out")), b"out")
        self.assertEqual([self.is_hit(self.action), self.is_hit(self.action, gpu)], [True, False])


class SmallStore(StorageTest):
    flags = ("--max-blobs", "10M")

    def test_what_was_found_or_hit_outlasts_what_was_not(self):
        found, hit, idle = (self.remote.put(text(MIB, seed)) for seed in range(3))
        action = digest_of(b"action")
        self.store_result(action, stdout_digest=hit)
        for seed in range(3, 30):
            self.remote.put(text(MIB, seed))
            self.assertEqual((self.remote.missing(found), self.is_hit(action)), ([], True))
        self.assertEqual(self.remote.missing(idle), [idle])
        held = sum(file.stat().st_size for file in self.home.glob("blobs/cache/files/*/*"))
        self.assertLessEqual(held, 10_000_000)

    def test_a_blob_that_cannot_fit_is_refused_before_it_is_sent(self):
        name = write_name(message("Digest", hash="0" * 64, size_bytes=10_000_001))
        error = self.assert_refused(Code.INVALID_ARGUMENT, "Write", {"resource_name": name})
        self.assertRegex(error.details(), "too small.*--max-blobs")

    def test_a_store_that_is_full_for_now_says_when_to_try_again(self):
        def sizes():
            return [file.stat().st_size for file in self.unfinished()]

        hog = self.begin_write(text(9_000_000))
        until("half of it has come", lambda: sizes() == [4_500_000])
        data = text(6_000_000, 1)
        requests = write_requests(write_name(digest_of(data)), data)
        error = self.assert_refused(Code.RESOURCE_EXHAUSTED, "Write", *requests)
        (detail,) = details_of(error)
        self.assertGreater(unpack("google.rpc.RetryInfo", detail).retry_delay.seconds, 0)
        hog.cancel()
        until("its room is free", lambda: not self.unfinished())
        self.assertEqual(self.remote.get(self.remote.put(data)), data)


class Faults(StorageTest):
    def test_a_crash_keeps_what_was_acknowledged_and_clears_the_rest(self):
        kept = {data: self.remote.put(data) for data in map(text, SIZES)}
        action = digest_of(b"action")
        self.store_result(action, stdout_raw=b"out")
        stream = self.begin_write(text(MIB))
        until("it has begun", self.unfinished)
        self.restart_server()
        self.assertRaises(grpc.RpcError, list, stream)
        self.assertEqual(self.unfinished(), [])
        self.assertTrue(self.remote.missing(digest_of(text(MIB))))
        self.assertEqual([self.remote.get(digest) for digest in kept.values()], list(kept))
        self.assertTrue(self.is_hit(action))

    def test_a_crash_amid_many_writes_loses_none_that_was_acknowledged(self):
        blobs = [text(SIZES[seed % 10 == 0], seed) for seed in range(200)]
        requests = [write_requests(write_name(digest_of(data)), data) for data in blobs]
        streams = [self.remote.open("Write", iter(each)) for each in requests]
        list(streams[20])
        self.restart_server()
        for data, stream in zip(blobs, streams, strict=True):
            digest = digest_of(data)
            with contextlib.suppress(grpc.RpcError):
                list(stream)  # Its status comes only once its answer has been read.
            if stream.code() == Code.OK or not self.remote.missing(digest):
                self.assertEqual(self.remote.get(digest), data)
        self.assertEqual(self.unfinished(), [])

    def test_a_damaged_blob_is_never_served_whole_and_is_asked_for_again(self):
        data = text(MIB)
        digest = self.remote.put(data)
        (file,) = self.home.glob("blobs/cache/files/*/*")
        file.write_bytes(b"!" + data[1:])
        self.assert_refused(Code.NOT_FOUND, "Read", {"resource_name": read_name(digest)})
        self.server.await_remark("was damaged")
        self.assertEqual(self.remote.missing(digest), [digest])
        self.assertEqual(self.remote.get(self.remote.put(data)), data)

    def test_a_ruined_index_costs_only_the_cache(self):
        job = self.submit(sh="true")
        digest = self.remote.put("some bytes")
        self.server.terminate()
        self.server.exit_code()
        (self.home / "blobs/cache/index.db").write_bytes(text(10_000))
        self.start_server()
        self.server.await_remark("index of the blob store is damaged")
        self.assertEqual((self.job_ids(), self.remote.missing(digest)), ([job], [digest]))


class Permissions(StorageTest):
    def test_planting_results_takes_a_token_made_for_it(self):
        def may_plant(remote):
            told = remote.ask("GetCapabilities").cache_capabilities
            return told.action_cache_update_capabilities.update_enabled

        request = {"action_digest": digest_of(b"action"), "action_result": {"stdout_raw": b"out"}}
        for remote in (self.remote_as("ann"), self.remote_as("rack", "--role", "worker")):
            self.assertFalse(may_plant(remote))
            error = self.assert_refused(
                Code.PERMISSION_DENIED, "UpdateActionResult", request, by=remote
            )
            self.assertIn("--write-cache", error.details())
        self.assertFalse(self.is_hit(request["action_digest"]))

        (made,) = self.query("token", "create", "--user", "ci", "--write-cache")
        self.muster("token", "create", "--user", "r", "--role", "worker", "--write-cache", code=1)
        self.restart_server()
        ci = Remote(self, made["token"])
        self.assertTrue(may_plant(ci))
        ci.call("UpdateActionResult", request)
        self.assertTrue(self.is_hit(request["action_digest"]))
        listed = self.query("token", "list")
        self.assertEqual([token["write_cache"] for token in listed], [False, False, True])
        self.assertEqual(self.muster("token", "list").out.count("write-cache"), 1)

    def test_revoking_ends_streams_that_are_waiting_for_their_caller(self):
        (made,) = self.query("token", "create", "--user", "ann")
        ann = Remote(self, made["token"])
        reading = ann.open("Read", iter([{"resource_name": read_name(ann.put(text(MIB) * 64))}]))
        next(reading)
        writing = self.begin_write(text(MIB), by=ann)
        until("it has begun", self.unfinished)
        self.muster("token", "revoke", made["id"])
        for stream in (reading, writing):
            self.assertRaises(grpc.RpcError, list, stream)
            self.assertEqual(stream.code(), Code.CANCELLED)
        until("it is cleared away", lambda: not self.unfinished())
        error = self.assert_refused(Code.UNAUTHENTICATED, "GetCapabilities", {}, by=ann)
        self.assertIn('--remote_header="authorization=Bearer TOKEN"', error.details())


if __name__ == "__main__":
    unittest.main()
