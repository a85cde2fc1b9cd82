"""`p4fleet-controller`: what every replica runs, and what only the leader does."""

import gc

import uvloop
from prometheus_client import Gauge

from p4fleet_api.kube.client import Api
from p4fleet_api.server import service
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_controller.context import Context
from p4fleet_controller.explain import Explainer
from p4fleet_controller.http import extender, webhook
from p4fleet_controller.http.tls import serve_webhook
from p4fleet_controller.links.resolver import LinkResolver
from p4fleet_controller.pods.binding import PodBinder
from p4fleet_controller.programs.binding import ProgramBinder
from p4fleet_controller.programs.heirs import Heirs
from p4fleet_controller.programs.rebalancing import Rebalancer
from p4fleet_controller.sets.reconciler import SetReconciler
from p4fleet_controller.settings import Settings
from p4fleet_controller.sweeper import sweep_requests
from p4fleet_controller.unknown_annotations import warn_of_unknown_annotations
from p4fleet_controller.unreadable import UnreadableWarnings
from p4fleet_controller.usage import UsageMonitor
from p4fleet_controller.watches import Watches

_LEADER = Gauge("p4fleet_leader", "1 on the replica that places things.")


async def serve(api: Api, settings: Settings) -> None:
    gc.set_threshold(100_000)  # A page of a listing has most of that many objects, which die with it.
    watches = Watches(api, settings)
    context = Context(api, settings, watches)
    leadership = context.leadership
    jobs = (
        context.scheduler,
        ProgramBinder(context),
        PodBinder(context),
        SetReconciler(context),
        LinkResolver(context),
        Heirs(context),
        rebalancer := Rebalancer(context),
        Explainer(context, rebalancer),
    )
    warn_of_unknown_annotations(context)
    unreadable = UnreadableWarnings(context)
    _LEADER.set_function(lambda: leadership.held)

    async def lead() -> None:
        await watches.catch_up()
        unreadable.repeat()
        try:
            await until_first_ends(*(job.run() for job in jobs), sweep_requests(api))
        finally:
            watches.ledger.forget_all()

    async def campaign() -> None:
        await watches.until_synced()
        await leadership.run(lead)

    app = service.app_with_probes(lambda: watches.synced)
    app.include_router(extender.routes(watches))
    await until_first_ends(
        watches.run(),
        campaign(),
        context.events.run(),
        UsageMonitor(api, watches, settings.load_window_seconds, unreadable.warn).run(),
        service.serve_http(app, settings.http_host, settings.http_port),
        serve_webhook(api, settings, webhook.app(api, watches)),
    )


def main() -> None:
    service.start(Settings, serve, uvloop.new_event_loop)  # asyncio's own TLS is in Python.
