"""Bring back a Myriad stick, one step at a time, asking before each."""

import sys
from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.model.errors import UserError
from accelmon.model.recovery import Outcome, Plan, RecoveryStep
from accelmon.text import facts, summaries

_STEPS_THAT_ACT = range(1, 7)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("port", metavar="PORT", help="as `accelmon snapshot` lists it, such as 4-1")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--step", type=int, choices=_STEPS_THAT_ACT, help="take only this step")
    what.add_argument("--forget", action="store_true", help="stop listing a missing stick")
    parser.add_argument("--yes", action="store_true", help="with --step: do not ask")


def execute(arguments: Namespace) -> int:
    from accelmon.probes.myriad.stick_watch import StickWatch
    from accelmon.recovery import recover

    if arguments.yes and not arguments.step:
        raise UserError("--yes needs --step: some steps disconnect other devices")
    if arguments.forget:
        StickWatch().forget(arguments.port)
        if arguments.json:
            output.print_json(forgotten=arguments.port)
        else:
            output.print_line(f"{arguments.port} is no longer listed.")
        return exit_codes.DONE

    plan = recover.plan(arguments.port)
    if plan.refusal:
        raise UserError(f"not now: {plan.refusal}")
    if not arguments.json:
        _print_plan(plan, arguments.step)
    outcomes = _go_through(plan, arguments) if arguments.step or not arguments.json else []
    if arguments.json:
        output.print_json(plan, outcomes=outcomes)
    return exit_codes.FAILED if outcomes and not outcomes[-1].recovered else exit_codes.DONE


def _print_plan(plan: Plan, only: int | None) -> None:
    stick = plan.device
    output.print_line(f"{summaries.device_label(stick)}: {summaries.device_state(stick)}")
    if stick.state in ("idle", "booted"):
        print("The stick looks normal, but a wedged stick can too.")
    output.print_facts(facts.of_steps(step for step in plan.steps if only in (None, step.number)))
    sys.stdout.flush()


def _go_through(plan: Plan, arguments: Namespace) -> list[Outcome]:
    from accelmon.recovery import recover

    port, outcomes = plan.device.id, list[Outcome]()
    offered = False
    for number in [arguments.step] if arguments.step else _STEPS_THAT_ACT:
        step = recover.plan(port).steps[number - 1]  # the last step may have changed things
        if step.obstacle and not arguments.step:
            continue
        offered = True
        agreed = bool(step.obstacle) or arguments.yes or _ask(step)
        if agreed is None:
            output.note(
                f"No answer. To skip the question: accelmon recover {port} --step {number} --yes"
            )
            return outcomes
        if agreed:
            outcomes.append(recover.take_step(port, number))
            output.note(outcomes[-1].message)
            if outcomes[-1].recovered:
                return outcomes
    if not arguments.step:
        taken = {outcome.step for outcome in outcomes}
        if any(step.command and step.number not in taken for step in plan.steps):
            intro = "Run the commands above to take the other steps. If those fail too"
        else:
            intro = "That was the last step" if offered else "accelmon can take no step here"
        output.note(f"{intro}: only cutting the power is left. {plan.steps[-1].title}")
    return outcomes


def _ask(step: RecoveryStep) -> bool | None:
    """None if there is no one to answer."""
    output.note(f"Step {step.number}: {step.title}. It disconnects {step.disconnects}.")
    print("Take this step? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline(100)
    if not sys.stdin.isatty() or not answer:
        output.note("")
    return answer.strip().lower() in (b"y", b"yes") if answer else None
