"""graphplace.toml as people save it, held against Python's own TOML reader."""

import random
import re
import subprocess

import tomllib
from harness import PROGRAM
from test_config import CONFIG, ConfigTest

CLEAN = 'batch = 1000\nsoft = true\n[inspect]\nfetch = ["a#b", "c, d"]\n'
SAME = [
    CLEAN.encode("utf-8-sig"),
    CLEAN.encode("utf-16"),
    CLEAN.replace("\n", "\r\n"),
    CLEAN.strip(),
    "# it's \"a\" = [\nbatch=1_000#c\n\tsoft = true # x\n[ inspect ] # y\nfetch=['a#b','c, d']",
    'batch = +1000\n"soft" = true\n["inspect"]\nfetch = [ # ]\n "a#b", # z\n\n "c, d",\n]\n',
    'batch = "1000"\nsoft = true\ninspect . "fetch" = ["a#b"  ,  "c, d"]',
]


def words_of(keys):
    """What `inspect` should say that it took."""
    table = keys.get("inspect", {})
    top = {key: value for key, value in keys.items() if key not in ("inspect", *table)}
    for key, value in [*table.items(), *top.items()]:
        for each in value if isinstance(value, list) else [value]:
            yield f"--{key}" + {"True": "", "False": "=false"}.get(repr(each), f" {each}")


class Syntax(ConfigTest):
    def test_spellings_of_one_file(self):
        for text in [CLEAN, *SAME]:
            with self.subTest(text):
                taken = self.taken(text, "inspect")
                self.assertEqual(taken, "--fetch a#b --fetch c, d --batch 1000 --soft")

    def test_strings_are_kept_whole(self):
        for value in (r'"a\"b\\"', r"'a\b'", "\"'a'\"", '"[a] = b"', '"é ; `x`"', '"true"'):
            text = f"fetch = {value}"
            self.assertEqual(self.taken(text, "inspect"), f"--fetch {tomllib.loads(text)['fetch']}")

    def test_a_release_keeps_its_digits(self):
        self.assertEqual(self.taken("tensorflow = 2.14", "inspect"), "--tensorflow 2.14")
        self.write(CONFIG, "tensorflow = 2.20")
        self.assertIn("'2.20'", self.run_program("inspect", "g.json", status=2).stderr)

    def test_faults_name_their_line_and_cause(self):
        for text, cause in {
            "gpus: 1": "this is YAML's",
            "gpus : 1": "this is YAML's",
            "soft": "'soft' is not a key followed by '='",
            "max batch = true": "'max' is not a key",
            "; gpus = 1": "this is no TOML comment",
            "gpus =": "a value is missing",
            "gpus = 1 2": "'2' follows the value",
            'gpu = "t4", "l4"': "',' follows the value",
            "gpu = t4": "'t4' is not a decimal number",
            "gpu = “t4”": "'“t4”' is not",
            "soft = True": "'True' is not",
            "gpus = 01": "'01' is not",
            "gpus = 0x1": "'0x1' is not",
            'gpu = "t4\ngpus = 1': "a string is not closed",
            'gpu = """t4"""': "strings in triple quotes",
            'plan = "plans\\new.json"': "the only escapes",
            'fetch = ["a"\ngpus = 1': "a list is not closed",
            'fetch = ["a" "b"]': "a comma is missing",
            'fetch = [["a"]]': "lists inside lists",
            "check = {gpus = 1}": "inline tables",
            "[[check]]": "this is no table",
            "[check] gpus = 1": "this is no table",
            "gpus = 1\rsoft = true": "a line ends with a carriage return",
            "gpus\0 = 1": "this line has a control character",
        }.items():
            self.refuses(f"# One line.\n{text}\n", f"graphplace.toml:2: {cause}")
        self.refuses(b"# caf\xe9", "not UTF-8")

    def test_nothing_is_said_twice(self):
        self.refuses("gpus = 1\ngpus = 2", "toml:2: 'gpus' is set already, at graphplace.toml:1")
        self.refuses("max-batch = true\nmax_batch = false", "is set already")
        self.refuses("[check]\n[diff]\n[check]", "toml:3: the table [check] is started twice")
        self.refuses("check.gpus = 1\n[check]", "is started twice")

    def test_a_damaged_file_is_read_as_tomllib_reads_it_or_refused(self):
        chance, accepted = random.Random(0), 0
        for _ in range(1200):
            text = chance.choice([CLEAN, *SAME[2:]])
            for _ in range(chance.randint(1, 2)):
                at = chance.randrange(len(text))
                mark = chance.choice(["", *"\"'#[],=.\\\n\r _01a;`"])
                text = text[:at] + mark + text[at + chance.randint(0, 1) :]
            self.write(CONFIG, text)
            done = subprocess.run(
                [PROGRAM, "inspect", "g.json"], cwd=self.folder, capture_output=True, text=True
            )
            with self.subTest(text):
                if taken := re.match(r"note: read \S+: (.*)", done.stderr):
                    expected = " ".join(words_of(tomllib.loads(text))) or "nothing applies"
                    self.assertEqual(taken[1].rstrip(), expected.replace("\t", "\\t").rstrip())
                    accepted += 1
                else:
                    self.assertEqual(done.returncode, 2)
                    self.assertRegex(
                        done.stderr, r"\Aerror: graphplace.toml:\d+: .+\n  fix: .+\n\Z"
                    )
        self.assertGreater(accepted, 100)
