"""Writes a compile database with exactly one command for each of the given sources.

clang-tidy runs every command that it finds for a file, and a file may be in several targets and
builds. The first database that has a source wins. Sources that none has are printed.
"""

import argparse
import json
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", type=Path, action="append", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    commands: dict[Path, dict[str, str]] = {}
    for database in arguments.database:
        for entry in json.loads(database.read_text()):
            commands.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)

    selected = []
    for source in arguments.sources:
        if source.resolve() in commands:
            selected.append(commands[source.resolve()])
        else:
            print(source)
    arguments.output.write_text(json.dumps(selected, indent=2))


if __name__ == "__main__":
    main()
