# Gives new pods with a p4fleet annotation to p4fleet, and has a drain wait for a move. The controller fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: p4fleet
webhooks:
- name: pods.p4fleet.io
  clientConfig:
    service: {namespace: p4fleet-system, name: p4fleet-controller, path: /pods}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [p4fleet-system]}
  matchConditions:
  - name: not-yet-given-away
    expression: object.spec.schedulerName == 'default-scheduler' && !has(object.spec.nodeName)
  - name: annotated
    expression: >-
      has(object.metadata.annotations) && object.metadata.annotations.exists(key, key in [
        'p4fleet.io/node-regex', 'scheduler.wasmkwokwizardry.io/regex',
        'p4fleet.io/siblings', 'number-offset-scheduler/scheduler-selector',
        'p4fleet.io/with-program', 'p4fleet.io/load-mode', 'p4fleet.io/load-resource',
        'p4fleet.io/weights', 'p4fleet.io/fallback-scheduler'])
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  admissionReviewVersions: [v1]
- name: evictions.p4fleet.io
  clientConfig:
    service: {namespace: p4fleet-system, name: p4fleet-controller, path: /evictions}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
  - name: of-a-reservation-pod # An eviction does not show its pod's labels.
    expression: request.name.matches('-p4-[0-9a-f]{10}$')
  failurePolicy: Ignore # A drain never waits for a controller that is away.
  timeoutSeconds: 2
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
