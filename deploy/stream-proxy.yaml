# Streams reach an agent through the API server's proxy. RBAC cannot name a DaemonSet's pods, a port or a path,
# so the Role opens the proxy to every user, and the policy narrows it to /streams, where TLS guards the way.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: p4fleet-stream-proxy
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: p4fleet-system}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CONNECT]
      resources: [pods/proxy]
  variables:
  - name: proxy
    expression: authorizer.group('').resource('pods').subresource('proxy')
  validations:
  # The last two lines let pass those who have the proxy by another role than ours.
  - expression: >-
      request.name.matches('^p4fleet-agent-[a-z0-9]+:8412$') && object.?path.orValue('').matches('^/streams/[0-9a-f]+$') ||
      variables.proxy.check('get').allowed() ||
      variables.proxy.namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: the proxy to p4fleet's pods is open only for the agents' streams
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: p4fleet-stream-proxy
spec:
  policyName: p4fleet-stream-proxy
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: p4fleet-stream-proxy
  namespace: p4fleet-system
rules:
- apiGroups: [""]
  resources: [pods/proxy]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: p4fleet-stream-proxy
  namespace: p4fleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: p4fleet-stream-proxy}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
