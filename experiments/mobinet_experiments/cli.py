"""The `mobinet` command: dispatches to a subcommand, and reports bad input as one line and exit status 2."""

import codecs
import importlib
import io
import sys
from contextlib import suppress

import typer

from mobinet_experiments import interrupts

# Command -> (its module in `commands`, its line in `mobinet --help`). Only the command that runs is imported.
COMMANDS = {
    "demo": ("demo", "Compare the shipped models with their baselines."),
    "run": ("run", "Compare policies on the same movement and packets."),
    "list": ("listing", "List scenarios, policies, recipes, models and feature sets."),
    "train": ("train", "Train a model."),
    "tune": ("tune", "Tune a policy's options for a scenario."),
    "bench": ("bench", "Measure speed and memory."),
    "finetune": ("finetune", "Adapt a model to a scenario or a trace."),
    "score": ("score", "Score policies or a continual training on the benchmark."),
    "reproduce": ("reproduce", "Reproduce a published table or figure."),
    "one": ("one", "Run settings files of The ONE, and write its reports."),
    "sweep": ("sweep", "Run a grid of scenarios, policies and seeds into a report."),
    "trace": ("trace", "Inspect, convert or generate traces."),
    "render": ("render", "Replay one packet under several policies."),
    "export": ("export", "Write a learned policy as ONNX."),
}


def _create_application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(help="Simulate, train and compare packet forwarding in mobile networks.")(lambda: None)
    selected_name = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, (module, summary) in COMMANDS.items():
        if name == selected_name:
            app.add_typer(importlib.import_module(f"mobinet_experiments.commands.{module}").app)
        else:
            app.command(name, help=summary)(lambda: None)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments`, by default this process's own. Always raises `SystemExit`."""
    try:
        if arguments is None:  # Signal handlers and streams are changed only if MobiNet is the main program.
            interrupts.install_handler()
            _configure_output_streams()
        _run_command(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        sys.exit(interrupts.EXIT_STATUS)
    finally:
        if interrupts.received.is_set():  # A library may have swallowed the interrupt, or raised another error.
            sys.exit(interrupts.EXIT_STATUS)


def _run_command(arguments: list[str]) -> None:
    if arguments == ["--version"]:
        from mobinet_env import __version__

        print("mobinet", __version__)
        sys.exit(0)
    try:
        status = _create_application(arguments)(arguments or ["--help"], "mobinet", standalone_mode=False)
        _flush_output()
        sys.exit(status)
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        messages = [": ".join(str(part) for part in (error.filename, error.strerror or error) if part)]
        with suppress(OSError):
            _flush_output()
    except MemoryError as error:
        messages = [str(error) or "out of memory"]
    except Exception as error:
        from mobinet_env import InputError  # Imported late, since it loads Numba, which `--help` does not need.

        if isinstance(error, InputError):
            messages = getattr(error, "problems", None) or [str(error)]  # One error can list several problems.
        elif hasattr(error, "format_message"):  # A usage error. Typer keeps their base class private.
            messages = [error.format_message()]
        else:
            raise
    for message in messages:
        print("mobinet:", " ".join(message.split()), file=sys.stderr)
    sys.exit(2)


def _configure_output_streams() -> None:
    """Print a substitute, such as `+/-` for `±`, for each character that a stream's encoding lacks."""
    codecs.register_error("mobinet_substitute", _substitute_character)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="mobinet_substitute")


def _substitute_character(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return "+/-" if character == "±" else character.encode("ascii", "backslashreplace").decode(), error.start + 1


def _flush_output() -> None:
    """Flush standard output now, because the flush at exit prints a traceback if the disk is full."""
    try:
        if sys.stdout and not sys.stdout.closed:
            sys.stdout.flush()
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()
        raise OSError(error.errno, error.strerror, "standard output") from error
