"""Keeps much of the interpreter busy, for as many CPU seconds as its argument says."""

import ast
import difflib
import inspect
import json
import pickle
import re
import sys
import time

source = inspect.getsource(difflib)
while time.process_time() < float(sys.argv[1]):
    tree = ast.parse(source)
    compile(pickle.loads(pickle.dumps(tree)), "difflib", "exec")
    words = re.findall(r"\w+", source)
    json.loads(json.dumps({word: words.count(word) for word in sorted(words[:200])}, indent=1))
    difflib.SequenceMatcher(None, words[:1000], words[500:1500]).ratio()
