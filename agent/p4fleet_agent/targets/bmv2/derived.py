"""The P4Info of a JSON that came without one."""

from p4fleet_agent.p4.p4info import Action, Array, Field, P4Info, Profile, Table
from p4fleet_agent.p4.p4info_derived import with_ids_and_text
from p4fleet_agent.targets.bmv2.program import Node, bare, header_types, key_field, tables_of


def p4info_of(program: Node) -> P4Info:
    """It lacks what the JSON does not tell: digests, and the headers of packet-in and packet-out."""
    widths, by_id = header_types(program), {each["id"]: each for each in program["actions"]}
    profiles = {
        each["name"]: each
        for pipeline in program["pipelines"]
        for each in pipeline.get("action_profiles", ())
    }
    counters, meters = (program[kind] for kind in ("counter_arrays", "meter_arrays"))

    def key(held: Node) -> Field:
        header, field = key_field(held)
        match = "exact" if held["match_type"] == "valid" else held["match_type"]
        return Field(name=held.get("name") or f"{header}.{field}", bits=widths[header][field], match=match)

    def action(held: Node) -> Action:
        params = tuple(Field(name=each["name"], bits=each["bitwidth"]) for each in held["runtime_data"])
        return Action(name=bare(held["name"]), params=params)

    def direct(arrays: list[Node], table: Node) -> Array | None:
        return next((_array(each) for each in arrays if each.get("binding") == table["name"]), None)

    def table(held: Node) -> Table:
        return Table(
            name=bare(held["name"]),
            keys=tuple(map(key, held["key"])),
            actions=tuple(action(by_id[each]) for each in held["action_ids"]),
            size=held["max_size"],
            fixed_entries=bool(held.get("entries")),
            counter=direct(counters, held),
            meter=direct(meters, held),
            profile=_profile(profiles[held["action_profile"]]) if held.get("action_profile") else None,
            has_idle_timeout=held["support_timeout"],
        )

    info = P4Info(
        text="",
        tables=tuple(
            table(each) for each in tables_of(program) if each["key"] or not each["name"].startswith("tbl_")
        ),
        counters=tuple(_array(each) for each in counters if not each["is_direct"]),
        meters=tuple(_array(each) for each in meters if not each["is_direct"]),
        registers=tuple(map(_array, program["register_arrays"])),
    )
    return with_ids_and_text(info)


def _profile(held: Node) -> Profile:
    return Profile(
        name=bare(held["name"]), actions=(), size=held["max_size"], has_selector="selector" in held
    )


def _array(held: Node) -> Array:
    size, bits = held.get("size", 0), held.get("bitwidth", 0)
    return Array(name=bare(held["name"]), size=size, bits=bits, unit=held.get("type", "both"))
