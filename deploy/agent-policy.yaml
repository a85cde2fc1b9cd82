# An agent may write only the objects of the node that its token was issued for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: p4fleet-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [p4fleet.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [p4programs/status, p4links/status, p4requests/status, p4nodes, p4nodes/status]
    - apiGroups: [p4fleet.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [p4states]
    - apiGroups: [coordination.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [leases]
  matchConditions:
  - name: from-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:p4fleet-system:p4fleet-agent'
  variables:
  - name: node
    expression: request.userInfo.extra[?'authentication.kubernetes.io/node-name'][0].orValue('(no node)')
  - name: kind
    expression: request.resource.resource
  - name: move
    expression: object.?status.move.orValue({})
  - name: oldMove
    expression: oldObject.?status.move.orValue({})
  - name: isOwner
    expression: oldObject.?status.agent.orValue('') == variables.node
  - name: isDestination
    expression: has(oldObject.status) && has(oldObject.status.movingTo) && variables.oldMove.agent == variables.node
  - name: ownOfMove # The fields of a move that this agent may write.
    expression: "variables.isDestination ? ['certificate', 'stream', 'arrived', 'failure'] : ['stream']"
  validations:
  - expression: >-
      variables.kind != 'p4programs' ||
      (variables.isOwner
        ? ['node', 'agent', 'ports', 'grant', 'movingTo', 'leaving'].all(field,
          object.status[?field] == oldObject.status[?field])
        : variables.isDestination && size(object.status) == size(oldObject.status) &&
          oldObject.status.all(field, field == 'move' || object.status[?field] == oldObject.status[?field])) &&
      [variables.move, variables.oldMove].all(each, each.all(field,
        field in variables.ownOfMove || variables.move[?field] == variables.oldMove[?field]))
    message: an agent may report only on its own programs and on moves to its node, and may not place them
  - expression: >-
      variables.kind != 'p4links' ||
      ['observedGeneration', 'vni', 'udpPort', 'lane', 'other', 'conditions'].all(field,
        object.status[?field] == oldObject.status[?field]) &&
      size(object.status.ends) == size(oldObject.status.ends) &&
      [0, 1].all(n, object.status.ends[n] == oldObject.status.ends[n] ||
        oldObject.status.ends[n].?agent.orValue('') == variables.node &&
        ['holds', 'uid', 'node', 'agent', 'address'].all(field,
          object.status.ends[n][?field] == oldObject.status.ends[n][?field]))
    message: an agent may report only on its own ends of links, and may not move them
  - expression: >-
      variables.kind != 'p4states' ||
      (oldObject == null || variables.node in [oldObject.spec.keeper, oldObject.spec.?heir.orValue('')]) &&
      (object == null || object.spec.keeper == variables.node && !has(object.spec.heir) &&
        object.metadata.name.substring(0, 36) == object.metadata.labels['p4fleet.io/program-uid'])
    message: an agent may have only the state of its own programs
  - expression: variables.kind != 'p4requests' || object.spec.agent == variables.node
    message: an agent may answer only its own requests
  - expression: >-
      variables.kind != 'p4nodes' || (request.operation == 'CREATE'
        ? object.metadata.name == variables.node && (!has(object.spec) || size(object.spec) == 0)
        : object.?spec.ssh.via.orValue(object.metadata.name) == variables.node)
    message: an agent may report only on its own node and SSH hosts, and may not configure them
  # A policy cannot look up whose SSH host a Lease is for. The controller does, by its holder.
  - expression: >-
      variables.kind != 'leases' ||
      object.spec.holderIdentity == variables.node &&
      object.metadata.name.startsWith('node-') &&
      (object.metadata.name == 'node-' + variables.node ||
        object.metadata.name.endsWith('.via.' + variables.node))
    message: an agent may renew only its own Leases
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: p4fleet-agent
spec:
  policyName: p4fleet-agent
  validationActions: [Deny]
