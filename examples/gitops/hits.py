"""Prints the status and path of each request in a web server's log, and a 1 to add up."""

import re
import sys

REQUEST = re.compile(rb'"[A-Z]+ (?P<path>[^\s?]+)\S* HTTP/[\d.]+" (?P<status>\d{3}) ')


def main() -> None:
    for line in sys.stdin.buffer:
        if request := REQUEST.search(line):
            sys.stdout.buffer.write(b"%s %s\t1\n" % (request["status"], request["path"]))
        else:
            print("reporter:counter:Log,Unreadable lines,1", file=sys.stderr)


if __name__ == "__main__":
    main()
