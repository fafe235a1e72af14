"""Greets whoever is named on the command line, in the words of GREETING."""

import os
import sys


def greet(name: str) -> str:
    return f"{os.environ.get('GREETING', 'Hello')}, {name.strip() or 'stranger'}!"


if __name__ == "__main__":
    from dotenv import load_dotenv

    load_dotenv()
    print(greet(" ".join(sys.argv[1:])))
