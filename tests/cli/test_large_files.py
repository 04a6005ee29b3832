"""Files at the limits of size and nesting."""

import gzip
import os
import resource

from harness import CommandTest

MIB = 1 << 20


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def header(field, size):
    return varint(field << 3 | 2) + varint(size)


def field(number, content):
    return header(number, len(content)) + content


def constant(size):
    """The start of a GraphDef with one constant, whose `size` bytes are to follow."""
    shape = field(2, field(2, b"\x08" + varint(size // 4)))
    head = b"\x08\x01" + shape + header(4, size)
    dtype = field(5, field(1, b"dtype") + field(2, b"\x30\x01"))
    node = field(1, b"w") + field(2, b"Const") + dtype
    for before, number in [(b"", 8), (field(1, b"value"), 2), (node, 5), (b"", 1)]:
        head = before + header(number, len(head) + size) + head
    return head


def in_little_memory():
    """Mapped files do not count."""
    resource.setrlimit(resource.RLIMIT_DATA, (100 * MIB, 100 * MIB))


class LargeFiles(CommandTest):
    def sparse_graph(self, size):
        head = constant(size)
        os.truncate(self.folder / self.write("big.pb", head), len(head) + size)
        return "big.pb"

    def test_a_file_past_2_gb_is_read_in_place_with_a_warning(self):
        for size, warns in [(2**31 - 100, False), (2**31, True), (5 << 30, True)]:
            for command in ("inspect", "place", "memory"):
                with self.subTest(size=size, command=command):
                    flags = [self.sparse_graph(size), "--format", "json"]
                    done = self.run_program(command, *flags, preexec_fn=in_little_memory)
                    self.assertEqual("TensorFlow cannot read one past 2 GB" in done.stdout, warns)
                    if command != "place":
                        self.assertIn(f'bytes": {size}', done.stdout)
        self.assert_refused("convert", "big.pb", "big.json", saying="write binary protobuf")

    def test_a_gzip_bomb_is_refused_before_it_is_unpacked(self):
        zeros = gzip.compress(bytes(16 * MIB))
        self.write("bomb", zeros * 300)
        self.write("g", "node { name: 'a' op: 'NoOp' }")
        for arguments in (["bomb"], ["-"], ["g", "--plan", "bomb"]):
            with self.subTest(arguments=arguments), open(self.folder / "bomb") as bomb:
                done = self.run_program(
                    "place", *arguments, status=2, stdin=bomb, preexec_fn=in_little_memory
                )
                self.assertIn("would unpack to more than the limit of 4", done.stderr)

    def test_weights_that_are_all_zero_are_no_bomb(self):
        self.write("g.gz", gzip.compress(constant(160 * MIB)) + gzip.compress(bytes(16 * MIB)) * 10)
        (device,) = self.report("memory", "g.gz", "--gpus", 0)["devices"]
        self.assertEqual(device["constant_bytes"], 160 * MIB)

    def test_deep_text_and_json_are_refused(self):
        deep = 1_000_000
        self.write("g", "node { name: 'a' op: 'NoOp' }")
        cases = [
            ("node { experimental_type {" + "args {" * deep, ["place", "deep"]),
            ('{"node": [{"experimentalType": ' + '{"args": ' * deep, ["place", "deep"]),
            ('{"node": [{"op": "Const", "attr": {"value": ' + "[" * deep, ["place", "deep"]),
            ('{"modelTopology": {"a": ' + "[" * deep, ["place", "deep"]),
            ('{"clear_devices": ' + '{"not": ' * deep, ["place", "g", "--plan", "deep"]),
            ("a {" * deep, ["simulate", "g", "--profile", "deep"]),
        ]
        for text, arguments in cases:
            with self.subTest(text=text[:50]):
                self.write("deep", text)
                self.assert_refused(*arguments, saying="nested too deeply")

    def test_deep_binary_is_copied_but_not_spelled_out(self):
        def nested(levels):
            size, headers = 0, []
            for before, number in levels * 50_000:
                headers.append(before + header(number, size))
                size += len(headers[-1])
            return b"".join(reversed(headers))

        value = nested([(field(1, b"f"), 2), (field(1, b"g"), 2), (b"", 10)])
        attr = field(5, field(1, b"_f") + field(2, value))
        full_type = field(7, nested([(b"\x08\x03", 2)]))
        for part in (attr, full_type):
            self.write("deep", field(1, field(1, b"a") + field(2, b"NoOp") + part))
            self.run_program("audit", "deep", "--no-replay", "-o", "out")
            self.run_program("diff", "deep", "out/placed.pb")
            self.assert_refused("convert", "deep", "deep.json", saying="nested more than 100")
