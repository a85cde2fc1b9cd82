# Three firewalls, kept apart. Change the template, and they are updated one at a time.
apiVersion: p4fleet.io/v1alpha1
kind: P4ProgramSet
metadata:
  name: firewalls
spec:
  replicas: 3 # Or everyNode: true.
  template:
    spec:
      compilerCommand: p4fleet-swxc
      source:
        # kubectl create configmap firewall --from-file examples/firewall/psa.spec
        configMapRef: {name: firewall, key: psa.spec}
      tableEntries:
      - {table: rules, match: {dstAddr: 10.0.0.2, protocol: 6, dstPort: 443}, action: allow}
