"""A pushed pipeline runs, or is refused. Only BMv2 runs one that is not the P4Program's."""

import asyncio
from contextlib import suppress
from itertools import islice

from finsy.proto import p4r
from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.entities import Code, Refusal, invalid
from p4fleet_agent.serve.p4runtime.device import Device
from p4fleet_agent.serve.p4runtime.outlines import differences, outline
from p4fleet_agent.state.pushed import Pushed
from p4fleet_agent.targets.bmv2.compiler import P4cBm2, examined
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_api import names
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import Reason

Push = p4r.SetForwardingPipelineConfigRequest
Get = p4r.GetForwardingPipelineConfigRequest
_DIFFERENCES_SHOWN = 8
_NOT_THE_PIPELINES_FAULT = (Reason.SUSPENDED, Reason.STOPPED, Reason.NOT_STARTED)


async def get(device: Device, request: Get) -> p4r.ForwardingPipelineConfig:
    config = p4r.ForwardingPipelineConfig()
    if device.has_no_pipeline:
        return config
    running = (await device.schema()).message
    if request.response_type in (Get.ALL, Get.P4INFO_AND_COOKIE):
        config.p4info.CopyFrom(running)
    if request.response_type in (Get.ALL, Get.DEVICE_CONFIG_AND_COOKIE) and (
        pushed := await device.runtime.pushed.load()
    ):
        config.p4_device_config = pushed.program.encode()
    if (cookie := await device.runtime.cookie.get(outline(running))) is not None:
        config.cookie.cookie = cookie
    return config


async def push(device: Device, request: Push, may_deploy: bool) -> None:
    config = request.config
    if request.action in (Push.VERIFY_AND_SAVE, Push.COMMIT):
        raise Refusal(Code.UNIMPLEMENTED, "no pipeline can be saved for later; use VERIFY_AND_COMMIT")
    if request.action not in (Push.VERIFY, Push.VERIFY_AND_COMMIT, Push.RECONCILE_AND_COMMIT):
        raise invalid("the request needs an action")
    if not config.HasField("p4info"):
        raise invalid("the request needs a config with a P4Info")
    if other := await _other_program(device, config):
        if not may_deploy:
            message = (
                "this is not the running program; to push another, you need the right to update the P4Program"
            )
            raise Refusal(Code.PERMISSION_DENIED, message)
        if request.action != Push.VERIFY:
            await _run(device, other, afresh=request.action == Push.VERIFY_AND_COMMIT)
    elif shown := await _differences(device, config):
        raise invalid(
            f"the P4Info is not the running program's, which only its P4Program can change: {shown}"
        )
    elif request.action == Push.VERIFY_AND_COMMIT:
        await device.runtime.clear()
    if request.action != Push.VERIFY:
        cookie = config.cookie.cookie if config.HasField("cookie") else None
        await device.runtime.cookie.set(outline((await device.schema()).message), cookie)


async def _differences(device: Device, config: p4r.ForwardingPipelineConfig) -> str:
    running = outline((await device.schema()).message)
    pushed = await asyncio.to_thread(outline, config.p4info)  # It may be megabytes.
    return "; ".join(islice(differences(pushed, running), _DIFFERENCES_SHOWN))


async def _other_program(device: Device, config: p4r.ForwardingPipelineConfig) -> Pushed | None:
    """None if the config has no program, the one that runs, or one that is to be ignored."""
    if not config.p4_device_config:
        return None
    program = device.worker.program
    try:
        if not _is_bmv2(device):
            raise invalid(
                "only BMv2 runs a pushed device config; leave it out, or give the program the annotation "
                f"{names.PUSHED_CONFIG}: ignore"
            )
        pushed = Pushed(
            program=_unwrapped(config.p4_device_config), p4info=json_format.MessageToJson(config.p4info)
        )
        try:
            fingerprint = await asyncio.to_thread(lambda: examined(pushed.program, pushed.p4info).fingerprint)
        except DeployError as error:
            raise invalid(f"the device config cannot run: {error}") from None
    except Refusal:
        if program.metadata.annotations.get(names.PUSHED_CONFIG, "").strip().lower() == "ignore":
            return None
        raise
    with suppress(Refusal):  # Then none forwards.
        running = await device.runtime.encoder()
        if (
            isinstance(running, Bmv2Encoder)
            and running.fingerprint == fingerprint
            and not await _differences(device, config)
        ):
            return None
    return pushed


def _is_bmv2(device: Device) -> bool:
    with suppress(ValueError, DeployError):
        command = CompilerCommand.parse(device.worker.program.spec.compiler_command)
        compiler, _ = device.worker.machine.toolchains.choose(
            command.compiler, device.worker.program.spec.toolchain
        )
        return isinstance(compiler, P4cBm2)
    return False


def _unwrapped(config: bytes) -> str:
    """The P4 tutorials wrap their JSON in a message, p4.tmp.P4DeviceConfig."""
    if not config.lstrip().startswith(b"{"):
        with suppress(DecodeError):
            fields = UnknownFieldSet(Empty.FromString(config))
            parts = (fields[n].data for n in range(len(fields)))
            config = max((each for each in parts if isinstance(each, bytes)), key=len, default=config)
    return config.decode("utf-8-sig", errors="replace")


async def _run(device: Device, pushed: Pushed, afresh: bool) -> None:
    try:
        await device.worker.push(pushed, afresh)
    except DeployError as error:
        code = Code.FAILED_PRECONDITION if error.reason in _NOT_THE_PIPELINES_FAULT else Code.INVALID_ARGUMENT
        raise Refusal(
            Code.UNAVAILABLE if error.is_transient else code, f"the pipeline does not run: {error}"
        ) from None
