"""Runs a controller of the tutorials'. They import one message from PI, which no registry has, so it is made here."""

import runpy
import sys
import types

from google.protobuf import descriptor_pb2, proto_builder

Field = descriptor_pb2.FieldDescriptorProto
module = types.SimpleNamespace(
    P4DeviceConfig=proto_builder.MakeSimpleProtoClass(
        {"reassign": Field.TYPE_BOOL, "device_data": Field.TYPE_BYTES}
    )
)
sys.modules["p4.tmp"] = types.SimpleNamespace(p4config_pb2=module)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
