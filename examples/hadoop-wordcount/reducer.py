#!/usr/bin/env python3
"""Adds up each word's counts, which arrive together."""

import itertools
import sys

pairs = (line.split("\t") for line in sys.stdin)
for word, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
    print(f"{word}\t{sum(int(count) for _, count in group)}")
