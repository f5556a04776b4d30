#!/usr/bin/env python3
"""Runs `sam deploy` without questions, and keeps in samconfig.toml the parameters that are not given again.

    deploy DataBuckets=lake,archive [Name=value ...] [options of sam deploy]

SAM's own `--save-params` replaces the saved parameters with the given ones, so this gives it the saved ones too.
The release archive has a copy of this file, which therefore imports only the standard library of Python 3.11.
"""

import argparse
import json
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

# Where SAM looks, in its order.
TEMPLATES = (".aws-sam/build/template.yaml", "template.yaml")
ASSIGNMENT = re.compile(r"(?:^|\s)(?:ParameterKey=(\w+),ParameterValue|(\w+))=")


class DeployError(Exception):
    """A cause that the user can mend, reported without a traceback."""


def sam_arguments(arguments: list[str]) -> list[str]:
    """The arguments of `sam deploy` for this script's own."""
    first_option = next((at for at, argument in enumerate(arguments) if argument.startswith("-")), len(arguments))
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--parameter-overrides", nargs="+", action="extend", default=[])
    parser.add_argument("--config-file")
    parser.add_argument("--config-env", default="default")
    own, options = parser.parse_known_args(arguments[first_option:])
    given = [*arguments[:first_option], *own.parameter_overrides]
    named = {option.partition("=")[0] for option in options}
    config_file = Path(own.config_file or "samconfig.toml")
    saved = saved_options(config_file, own.config_env)

    if not (saved or arguments):
        raise DeployError("name the buckets that hold your tables, as in DataBuckets=lake,archive")
    refuse_unknown_parameters(given)

    def is_set(option: str) -> bool:
        return f"--{option}" in named or option.replace("-", "_") in saved

    options += ["--config-env", own.config_env, *(["--config-file", own.config_file] if own.config_file else [])]
    options += [] if is_set("stack-name") else ["--stack-name", "headgate"]
    options += [] if is_set("capabilities") else ["--capabilities", "CAPABILITY_IAM"]
    options += [] if is_set("s3-bucket") or is_set("resolve-s3") else ["--resolve-s3"]
    options += [] if is_set("fail-on-empty-changeset") else ["--no-fail-on-empty-changeset"]
    # An earlier `--guided` may have saved the question.
    options += [] if named & {"--guided", "-g", "--confirm-changeset"} else ["--no-confirm-changeset"]
    # SAM would save these two options as well, and every later run would then ask, or deploy nothing.
    options += [] if named & {"--guided", "-g", "--no-execute-changeset"} else ["--save-params"]
    # Of two values for one parameter, SAM takes the later. It reads an empty one only in quotes.
    overrides = as_arguments(saved.get("parameter_overrides", []))
    overrides += [f'{each}""' if re.fullmatch(r"\w+=", each) else each for each in given]
    return [*options, *(["--parameter-overrides", *overrides] if overrides else [])]


def saved_options(config_file: Path, environment: str) -> dict[str, Any]:
    if config_file.suffix != ".toml":
        raise DeployError(f"{config_file} is not a TOML file, so its parameters cannot be kept; run sam deploy itself")
    try:
        commands = tomllib.loads(config_file.read_text(encoding="utf-8")).get(environment, {})
    except FileNotFoundError:
        return {}
    except tomllib.TOMLDecodeError as error:
        raise DeployError(f"{config_file} is not valid TOML: {error}") from error
    return dict(commands.get("global", {}).get("parameters", {}) | commands.get("deploy", {}).get("parameters", {}))


def as_arguments(overrides: str | list[Any] | dict[str, Any]) -> list[str]:
    """SAM saves a text after `--guided` and a table after `--save-params`, and it also reads a list of either."""
    if isinstance(overrides, str):
        return [overrides] if overrides else []
    if isinstance(overrides, list):
        return [argument for each in overrides for argument in as_arguments(each)]
    return [f"{name}={json.dumps(as_text(value), ensure_ascii=False)}" for name, value in overrides.items()]


def as_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def refuse_unknown_parameters(given: list[str]) -> None:
    """SAM passes over a misspelled name in silence. A template that was built or released is JSON."""
    try:
        known = json.loads(next(filter(Path.exists, map(Path, TEMPLATES))).read_text(encoding="utf-8"))["Parameters"]
    except (StopIteration, KeyError, ValueError):
        return
    for name in (long or short for each in given for long, short in ASSIGNMENT.findall(each)):
        if name not in known:
            raise DeployError(f"the template has no parameter {name}. It has {', '.join(known)}")


def main(arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        print(__doc__.rpartition("\n\n")[0])
        return
    try:
        os.execvp("sam", ["sam", "deploy", *sam_arguments(arguments)])
    except DeployError as error:
        sys.exit(f"error: {error}")
    except FileNotFoundError:
        sys.exit("error: the AWS SAM CLI is not installed, or sam is not on PATH")


if __name__ == "__main__":
    main(sys.argv[1:])
