"""Records of made-up runs, and a reader of their pages."""

from html.parser import HTMLParser


def scores(problems, accuracy):
    counts = dict.fromkeys(["refused", "without_answer", "without_equation", "gold_disagrees"], 0)
    absent = dict.fromkeys(["equation_accuracy", "diversity", "calibration_error"])
    return {"problems": problems, "answer_accuracy": accuracy, "calibrated": False, **counts, **absent}


MARKUP = '<script>alert(1)</script><img src="x" onerror="alert(2)"> & {{ 7 * 7 }} $\\frac{'
SCORES = {"cn": scores(4, 0.75)}
RESULTS = {"training_problems": 4, "own_splits": [], "fine_tuned": False, "seconds": 60, "epoch": 1, "left_out": []}
_SPLITS = {split: {"sources": [], "problems": 4, "sha256": ""} for split in ("train", "valid", "test")}
MANIFEST = {"seed": 1, "data": _SPLITS, "weights": [], "start_sha256": None, "machines": []}
METRICS = [
    {"epoch": 1, "step": 9, "seconds": 1.0, "cn/loss": 2.0},
    {"epoch": 1, "step": 9, "seconds": 2.0, "valid": SCORES},
]


def prediction(**changes):
    gold = {"gold_equations": ["x = 3 + 4"], "gold_answers": [7], "template": "x = N0 + N1", "size": 1}
    found = {"equations": ["x = 3 * 4"], "answers": [12], "right": False, "error": None, "vector": None}
    sureness = {"confidence": 0.5, "calibrated": False, "strategy": "paper"}
    return {"split": "test", "id": "1", "text": "Add 3 and 4.", **gold, **found, **sureness, **changes}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text, self._pieces = [], "", []
        self.title, self.headings, self._heading = "", [], None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag in ("h1", "h2"):
            self._heading = len(self.text)

    def handle_endtag(self, tag):
        if tag == "h1":
            self.title = self.text[self._heading :]
        elif tag == "h2":
            self.headings.append(self.text[self._heading :])

    def handle_data(self, data):
        self.text += data
        self._pieces += data.split()

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def charts(self):
        return [image["alt"] for image in self.all("img")]

    @property
    def words(self):
        """The text with one space between its words and its cells."""
        return " ".join(self._pieces)
