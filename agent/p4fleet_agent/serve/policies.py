"""Admission decides who may have a stream, so none is granted unless the policy for that was there to decide."""

import asyncio
from datetime import datetime

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError

FOR_CLIENTS, FOR_AGENTS = "p4fleet-streams", "p4fleet-agent"


async def lack(api: Api, policy: str, asked_at: datetime | None) -> str | None:
    """Why that policy cannot have checked what was asked for then. Raises ApiError if the API server cannot say."""
    try:
        found = await asyncio.gather(
            *(api.get(kind, "", policy) for kind in (kinds.POLICY, kinds.POLICY_BINDING))
        )
    except ApiError as error:
        if not error.refused:
            raise
        return f"the agent grants no stream without the admission policy {policy}; apply all of deploy/ ({error})"
    binding = found[1]["spec"]
    if binding["policyName"] != policy or "Deny" not in binding["validationActions"]:
        return f"the agent grants no stream while the binding of the admission policy {policy} does not deny"
    if asked_at and any(
        asked_at < datetime.fromisoformat(each["metadata"]["creationTimestamp"]) for each in found
    ):
        return f"this was asked for before the admission policy {policy} was there; ask again"
    return None
