"""Seeded nodes and pods that between them use every Kubernetes filter that p4fleet has."""

from p4fleet_api.kube import kinds

NAMESPACES = {"red": "a", "green": "a", "blue": "b"}
RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "heavy"},
    "handler": "heavy",
    "overhead": {"podFixed": {"cpu": "750m", "memory": "1Gi"}},
}
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_NODE_LABELS = {ZONE: ["a", "b", "c"], "disk": ["ssd", "hdd"], "rack": ["1", "5", "12", "x"]}
_POD_LABELS = {"app": ["web", "db"], "tier": ["front", "back"]}
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _labels(draw, choices, chance):
    return {key: draw.choice(values) for key, values in choices.items() if draw.random() < chance}


def _some(draw, make, most=2):
    return [make() for _ in range(draw.randint(1, most))]


def _requirement(draw, choices, numeric=False):
    key, operator = draw.choice(list(choices)), draw.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    if numeric and draw.random() < 0.2:
        return {"key": "rack", "operator": draw.choice(["Gt", "Lt"]), "values": [draw.choice(["1", "6"])]}
    values = draw.sample(choices[key], draw.randint(1, 2)) if "In" in operator else []
    return {"key": key, "operator": operator, "values": values}


def node(draw, name, cpus=("2", "3500m", "8")):
    room = {
        "cpu": draw.choice(cpus),
        "memory": draw.choice(["4Gi", "6G", "16Gi"]),
        "pods": draw.choice(["2", "9", "110"]),
    }
    room |= _labels(draw, {"example.com/gpu": ["1", "2"], "ephemeral-storage": ["1Gi", "10Gi"]}, 0.7)
    taints = [
        {"key": key, "value": draw.choice("xy"), "effect": draw.choice(_EFFECTS)}
        for key in ("lab", "gpu")
        if draw.random() < 0.1
    ]
    return {
        "metadata": {"name": name, "labels": {HOST: name, **_labels(draw, _NODE_LABELS, 0.8)}},
        "spec": {"taints": taints, "unschedulable": draw.random() < 0.07},
        "status": {"capacity": room, "allocatable": room},
    }


def _in(key, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": values}]}]}


_DRIVER = "disk.example.com"
_BOUND = {  # What each claim's volume has in its spec, and its labels.
    "free": ({}, {}),
    "affine": ({"nodeAffinity": {"required": _in(ZONE, "a", "b")}}, {}),
    "labelled": ({}, {ZONE: "b__c"}),
    "single": ({"accessModes": ["ReadWriteOncePod"]}, {}),
    **{name: ({"csi": {"driver": _DRIVER, "volumeHandle": name}}, {}) for name in ("csi-1", "csi-2")},
}
_WAITING = {"small": ("local", 1), "large": ("local", 3), "zonal": ("zonal", 1), "scarce": ("scarce", 3)}
_LOCAL_SIZES = [("n0", 1), ("n0", 3), ("n1", 3), ("n2", 2), ("n4", 5), ("n4", 5)]


def _volume(name, size, spec, labels=None):
    source = {} if "csi" in spec else {"hostPath": {"path": "/v"}}
    spec = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": f"{size}Gi"}, **source, **spec}
    return kinds.VOLUME, {
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
        "status": {"phase": "Available"},
    }


def _claim(namespace, name, size, annotations=None, **spec):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": f"{size}Gi"}}, **spec}
    return kinds.CLAIM, {
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
        "spec": spec,
    }


def storage():
    """The same claims in every namespace, bound or waiting, and the classes, volumes and limits behind them."""
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a", "c"]}]}]
    for name, fields in {
        "local": {"provisioner": "kubernetes.io/no-provisioner"},
        "zonal": {"provisioner": _DRIVER, "allowedTopologies": zones},
        "scarce": {"provisioner": "scarce.example.com"},
    }.items():
        yield (
            kinds.STORAGE_CLASS,
            {"metadata": {"name": name}, "volumeBindingMode": "WaitForFirstConsumer", **fields},
        )
    yield kinds.CSI_DRIVER, {"metadata": {"name": "scarce.example.com"}, "spec": {"storageCapacity": True}}
    for disk, size in (("ssd", "2Gi"), ("hdd", "9Gi")):
        reported = {
            "storageClassName": "scarce",
            "nodeTopology": {"matchLabels": {"disk": disk}},
            "capacity": size,
        }
        yield kinds.CAPACITY, {"metadata": {"name": disk, "namespace": "red"}, **reported}
    for n, limit in enumerate([0, 1, 1, 2]):
        driver = {"name": _DRIVER, "nodeID": f"n{n}", "allocatable": {"count": limit}}
        yield kinds.CSI_NODE, {"metadata": {"name": f"n{n}"}, "spec": {"drivers": [driver]}}
    for n, (host, size) in enumerate(_LOCAL_SIZES):
        yield _volume(
            f"local-{n}", size, {"storageClassName": "local", "nodeAffinity": {"required": _in(HOST, host)}}
        )
    for namespace in NAMESPACES:
        for name, (storage_class, size) in _WAITING.items():
            yield _claim(namespace, name, size, storageClassName=storage_class)
        for name, (spec, labels) in _BOUND.items():
            volume, modes = f"{namespace}-{name}", spec.get("accessModes", ["ReadWriteMany"])
            own = {"csi": spec["csi"] | {"volumeHandle": volume}} if "csi" in spec else {}
            yield _volume(volume, 1, spec | own, labels)
            yield _claim(
                namespace,
                name,
                1,
                {"pv.kubernetes.io/bind-completed": "yes"},
                volumeName=volume,
                accessModes=modes,
            )


def _mounts(claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def _container(draw, name, chance):
    requests = _labels(draw, {"cpu": ["250m", "1", "1.5"], "memory": ["500M", "1Gi", "2Gi"]}, 0.4)
    limits = _labels(draw, {"example.com/gpu": ["1"], "ephemeral-storage": ["800Mi"]}, chance / 4)
    return {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits}}


def _selector(draw):
    if draw.random() < 0.1:
        return draw.choice([None, {}])
    if draw.random() < 0.6:
        return {"matchLabels": {"app": draw.choice(_POD_LABELS["app"])}}
    return {"matchExpressions": _some(draw, lambda: _requirement(draw, _POD_LABELS))}


def _pod_term(draw):
    term = {"topologyKey": draw.choice([HOST, ZONE, "disk"]), "labelSelector": _selector(draw)}
    if draw.random() < 0.25:
        term["namespaces"] = draw.sample(list(NAMESPACES), 2)
    if draw.random() < 0.3:
        term["namespaceSelector"] = draw.choice(
            [{}, {"matchLabels": {"team": "a"}}, {"matchLabels": {"team": "b"}}]
        )
    if (term["labelSelector"] or {}).get("matchLabels") and draw.random() < 0.3:
        term[draw.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["tier"]
    return term


def _spread(draw, key):
    spread = {"topologyKey": key, "maxSkew": draw.choice([1, 1, 2]), "labelSelector": _selector(draw)}
    spread["whenUnsatisfiable"] = "DoNotSchedule" if draw.random() < 0.85 else "ScheduleAnyway"
    spread |= _labels(
        draw, dict.fromkeys(["nodeAffinityPolicy", "nodeTaintsPolicy"], ("Honor", "Ignore")), 0.4
    )
    if spread["whenUnsatisfiable"] == "DoNotSchedule" and draw.random() < 0.3:
        spread["minDomains"] = draw.randint(2, 5)
    if (spread["labelSelector"] or {}).get("matchLabels") and draw.random() < 0.3:
        spread["matchLabelKeys"] = ["tier"]
    return spread


def _node_term(draw, nodes):
    if draw.random() < 0.2:
        name = f"n{draw.randrange(nodes)}"
        return {
            "matchFields": [
                {"key": "metadata.name", "operator": draw.choice(["In", "NotIn"]), "values": [name]}
            ]
        }
    return {"matchExpressions": _some(draw, lambda: _requirement(draw, _NODE_LABELS, numeric=True))}


def _toleration(draw):
    key = draw.choice(["lab", "gpu", "node.kubernetes.io/unschedulable", ""])
    match = (
        {"operator": "Equal", "value": draw.choice("xy")}
        if key and draw.random() < 0.5
        else {"operator": "Exists"}
    )
    return {"key": key, "effect": draw.choice([*_EFFECTS, "", ""]), **match}


def pod(draw, name, nodes, chance):
    """Each feature is used with about that chance."""

    def maybe(factor=1.0):
        return draw.random() < chance * factor

    spec = {
        "containers": [_container(draw, f"c{n}", chance) for n in range(draw.randint(1, 2))],
        "affinity": {},
    }
    if maybe():
        spec["initContainers"] = [
            _container(draw, f"i{n}", chance) | ({"restartPolicy": "Always"} if draw.random() < 0.5 else {})
            for n in range(draw.randint(1, 3))
        ]
    elif maybe(0.4):
        spec["resources"] = {"requests": {"cpu": "3", "memory": "4Gi"}}
    if maybe(0.4):
        spec["runtimeClassName"] = "heavy"
    if draw.random() < 0.35:
        port = {"containerPort": 80, "hostPort": 8080, "protocol": draw.choice(["TCP", "TCP", "UDP"])}
        holder = draw.choice([*spec["containers"], *spec.get("initContainers", [])])
        holder["ports"] = [port | {"hostIP": draw.choice(["", "0.0.0.0", "127.0.0.1", "127.0.0.2"])}]
    if maybe(0.5):
        spec["nodeSelector"] = {"disk": draw.choice(_NODE_LABELS["disk"])}
    if maybe():
        spec["affinity"]["nodeAffinity"] = {
            _REQUIRED: {"nodeSelectorTerms": _some(draw, lambda: _node_term(draw, nodes))}
        }
    if maybe(0.7):
        spec["affinity"]["podAffinity"] = {_REQUIRED: _some(draw, lambda: _pod_term(draw))}
    if draw.random() < 0.2:
        spec["affinity"]["podAntiAffinity"] = {_REQUIRED: _some(draw, lambda: _pod_term(draw))}
    if maybe(1.5):
        spec["topologySpreadConstraints"] = [
            _spread(draw, key) for key in draw.sample([HOST, ZONE, "disk"], draw.randint(1, 2))
        ]
    if maybe(1.5):
        spec["tolerations"] = _some(draw, lambda: _toleration(draw))
    if maybe(1.4):
        spec["volumes"] = _mounts(draw.sample([*_BOUND, *_WAITING], draw.randint(1, 2)))
    namespace = draw.choice(["red", "red", "red", *NAMESPACES])
    return {
        "metadata": {"name": name, "namespace": namespace, "labels": _labels(draw, _POD_LABELS, 0.85)},
        "spec": spec,
    }


def placed_pod(draw, name, nodes):
    placed = pod(draw, name, nodes, chance=0.15)
    placed["spec"]["nodeName"] = f"n{draw.randrange(nodes)}"
    if draw.random() < 0.3:
        placed["spec"]["volumes"] = _mounts([draw.choice(["single", "csi-1", "csi-2"])])
    if draw.random() < 0.1:
        return placed | {"status": {"phase": "Succeeded"}}
    if draw.random() < 0.2:  # It is being resized.
        had = {"cpu": draw.choice(["100m", "2"])}
        state = {"name": "c0", "image": "pause", "resources": {"requests": had}, "allocatedResources": had}
        pending = {
            "type": "PodResizePending",
            "status": "True",
            "reason": draw.choice(["Deferred", "Infeasible"]),
        }
        return placed | {"status": {"containerStatuses": [state], "conditions": [pending]}}
    return placed


PRIORITIES = {"below": -10, "low": 1, "middle": 5, "high": 9}


def resident(draw, number, nodes):
    """No two started at once, as kube-scheduler breaks a tie at random."""
    placed = pod(draw, f"old-{number}", nodes, chance=0.05)
    placed["spec"] |= {
        "nodeName": f"n{draw.randrange(nodes)}",
        "priorityClassName": draw.choice(list(PRIORITIES)),
    }
    placed["spec"]["containers"][0]["resources"]["requests"]["cpu"] = draw.choice(["250m", "500m", "1"])
    return placed | {"status": {"startTime": f"2026-01-01T00:{draw.randrange(60):02}:{number:02}Z"}}


def preemptor(draw, nodes):
    made = pod(draw, "new", nodes, chance=0.1)
    made["spec"] |= {
        "schedulerName": "preempting",
        "priorityClassName": draw.choice(["middle", "high", "high"]),
    }
    made["spec"].pop("resources", None)
    made["spec"]["containers"][0]["resources"]["requests"]["cpu"] = draw.choice(["1", "1500m", "2"])
    return made


def budget(draw, number):
    return {
        "metadata": {"name": f"budget-{number}", "namespace": "red"},
        "spec": {"selector": _selector(draw), "maxUnavailable": 1},
        "status": {"disruptionsAllowed": draw.choice([0, 0, 1])},
    }
