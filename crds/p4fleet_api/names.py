"""Names that appear in objects on the API server."""

GROUP = "p4fleet.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

NAMESPACE = "p4fleet-system"
SCHEDULER = "p4fleet"
DEFAULT_SCHEDULER = "default-scheduler"
FINALIZER = f"{GROUP}/switch"
SWITCH_LABEL = f"{GROUP}/switch"  # On the Nodes that get an agent.
LEADER_LEASE = "p4fleet-controller"

UNSUPPORTED = f"{GROUP}/unsupported"  # On a program: "warn" runs it even where it may go wrong.
CACHE = f"{GROUP}/cache"  # On a program: "bypass" compiles it from nothing.
METRICS = f"{GROUP}/metrics"  # On a program: those of its counters that /metrics shows.
PUSHED_CONFIG = (
    f"{GROUP}/pushed-config"  # On a program: "ignore" takes a device config that its switch cannot run.
)
REBALANCE = f"{GROUP}/rebalance"  # On a program: "true" lets it be moved for load.
MOVE = f"{GROUP}/move"  # On a program, for a moment: the node to move it to, or "" for any other.
REVISION = f"{GROUP}/revision"  # On a set's member: the template that it was made from.
TEMPLATE_KEYS = f"{GROUP}/template-keys"  # Likewise: the labels and annotations that the template set.

# Annotations, the same on pods and programs. Where there are two spellings, the first wins.
NODE_REGEX = (f"{GROUP}/node-regex", "scheduler.wasmkwokwizardry.io/regex")
SIBLINGS = (f"{GROUP}/siblings", "number-offset-scheduler/scheduler-selector")
WITH_PROGRAM = f"{GROUP}/with-program"
LOAD_MODE = f"{GROUP}/load-mode"
LOAD_RESOURCE = f"{GROUP}/load-resource"
WEIGHTS = f"{GROUP}/weights"
FALLBACK_SCHEDULER = f"{GROUP}/fallback-scheduler"
PLACEMENT_ANNOTATIONS = (
    *NODE_REGEX,
    *SIBLINGS,
    WITH_PROGRAM,
    LOAD_MODE,
    LOAD_RESOURCE,
    WEIGHTS,
    FALLBACK_SCHEDULER,
)
